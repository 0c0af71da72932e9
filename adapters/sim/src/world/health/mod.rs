//! Liveness and readiness under faults drawn from seeds.

mod liveness;
mod readiness;

const SEEDS: std::ops::Range<u64> = 0..200;
