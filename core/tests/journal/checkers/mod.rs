//! Checks that take any bytes. Seeds drive them here, and the fuzzers in `fuzz/` do too.

pub mod reading;
pub mod recording;
pub mod tape;

// Only its generators of policies and inputs are used here.
#[allow(dead_code)]
#[path = "../../it/checkers/calls.rs"]
mod calls;
#[allow(dead_code)]
#[path = "../../it/checkers/promises.rs"]
mod promises;
