//! Any calls into the supervisor, in any order, keep its promises.

#![no_main]

#[path = "../../core/tests/it/checkers/calls.rs"]
mod calls;
#[path = "../../core/tests/it/checkers/promises.rs"]
mod promises;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| calls::check(bytes));
