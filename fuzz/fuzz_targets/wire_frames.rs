//! Any frames that one channel accepts reach the other intact, however its writes are cut short.

#![no_main]

#[path = "../../core/tests/it/checkers/round_trip.rs"]
mod round_trip;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| round_trip::check(bytes));
