//! What does it cost to allocate and fill 64 KiB?
//!
//!   rustc -O --crate-type cdylib -o mine.so examples/allocate.rs
//!   latfloor run --call ./mine.so:allocate

#[unsafe(no_mangle)]
pub extern "C" fn allocate() -> i32 {
    let bytes = std::hint::black_box(vec![1u8; 65_536]);
    i32::from(bytes.last() != Some(&1))
}
