//! Whatever the calls, a restore changes no decision, and both modes of journal hold the same run.

#![no_main]
#![allow(dead_code)]

#[path = "../../core/tests/journal/checkers/mod.rs"]
mod checkers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    checkers::recording::check(bytes);
});
