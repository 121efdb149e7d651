//! Refusing to begin.

/// The error is a wrong argument or an unreadable input, found before anything was measured.
pub type Checked<T = ()> = Result<T, String>;
