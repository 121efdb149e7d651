//! A minimal, dynamically linked program that reports when `main` began.
#![no_std]
#![no_main]

mod stamp;

#[link(name = "c")]
unsafe extern "C" {}

#[unsafe(no_mangle)]
extern "C" fn main(argument_count: i32) -> i32 {
    stamp::report(stamp::now(argument_count));
    0
}
