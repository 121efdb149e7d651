//! The one way in which a program is started, waited for and ended. It is asked to end before it is killed, every
//! wait has a deadline, and it does not outlive the process that started it.

pub mod child;
pub mod guard;
pub mod script;
mod stream;
pub mod timed;
mod waker;
