//! The clock that decisions are made on.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use unwedge_core::Time;

// `Instant` stops during suspend, which would hide a laptop's sleep from deadlines.
#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: ClockId = ClockId::Boottime;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: ClockId = ClockId::Monotonic;

/// The time since boot, suspend included. Every process on one machine reads the same clock.
pub fn now() -> Time {
    Time::ZERO + Duration::try_from(clock_gettime(CLOCK)).unwrap_or_default()
}
