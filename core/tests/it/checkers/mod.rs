//! Checks that take any bytes. Seeds drive them here, and the fuzzers in `fuzz/` do too.

pub mod calls;
pub mod decoding;
mod promises;
pub mod round_trip;
