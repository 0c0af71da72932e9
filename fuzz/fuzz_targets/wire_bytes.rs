//! Any bytes into a channel give the same frames and the same error, however they are split.

#![no_main]

#[path = "../../core/tests/it/checkers/decoding.rs"]
mod decoding;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| decoding::check(bytes));
