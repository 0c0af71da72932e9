//! How often to look at processes that will not wake the loop.

use std::time::Duration;

use unwedge_core::Time;

/// Between looks that only follow a tree's changes, because its end will wake the loop.
pub(crate) const IDLE: Duration = Duration::from_millis(500);

/// Most processes go within a millisecond or two of the reason to expect it.
const FIRST: Duration = Duration::from_millis(1);
/// The longest that an exit goes unseen.
const SLOWEST: Duration = Duration::from_millis(50);

/// Waits that double, from the last time at which something was expected to happen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    doublings: u8,
}

impl Backoff {
    pub(crate) fn wait(&mut self) -> Duration {
        let wait = FIRST * (1 << self.doublings);
        self.doublings += u8::from(wait < SLOWEST);
        wait.min(SLOWEST)
    }

    pub(crate) fn next(&mut self, now: Time) -> Time {
        now + self.wait()
    }
}

/// The pauses of a blocking wait for a killed tree: from 50 µs, and about a second in all.
pub(crate) fn kill_backoff() -> impl Iterator<Item = Duration> {
    (0..30).map(|step| (Duration::from_micros(50) * (1 << step)).min(SLOWEST))
}
