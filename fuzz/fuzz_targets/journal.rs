//! No journal and no checkpoint makes the core panic, even one whose checksums hold.

#![no_main]

#[path = "../../core/tests/journal/checkers/reading.rs"]
mod reading;
#[allow(dead_code)]
#[path = "../../core/tests/journal/checkers/tape.rs"]
mod tape;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    reading::check(bytes);
});
