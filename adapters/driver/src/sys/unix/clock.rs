//! The clock that decisions are made on, and the one that records show.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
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

/// RFC 3339, to the millisecond, for any setting of the wall clock.
pub fn timestamp(wall: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(wall.max(UNIX_EPOCH)).unwrap_or(Timestamp::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_of_the_wall_clock_has_a_timestamp() {
        let far = Duration::from_secs(1 << 40);
        assert_eq!(timestamp(UNIX_EPOCH - far), "1970-01-01T00:00:00.000Z");
        assert_eq!(timestamp(UNIX_EPOCH + Duration::from_millis(1500)), "1970-01-01T00:00:01.500Z");
        assert_eq!(timestamp(UNIX_EPOCH + far), "9999-12-30T22:00:00.999Z");
    }
}
