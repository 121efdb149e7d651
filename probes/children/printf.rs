//! A program that reports how long its first `printf` took. The text follows the report, when
//! `exit` flushes it.
#![no_std]
#![no_main]

mod stamp;

#[link(name = "c")]
unsafe extern "C" {
    fn printf(format: *const core::ffi::c_char, ...) -> i32;
}

#[unsafe(no_mangle)]
extern "C" fn main(argument_count: i32) -> i32 {
    // Hidden from the compiler, which would call `puts` instead.
    let format = core::hint::black_box(c"hello world\n".as_ptr());
    let start = stamp::now(argument_count);
    // SAFETY: the format takes no arguments.
    unsafe { printf(format) };
    stamp::report(stamp::now(argument_count).wrapping_sub(start));
    0
}
