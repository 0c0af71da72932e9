//! How much use is real, and how much is the noise of an idle program.

use core::time::Duration;

use crate::time::nanos;
use crate::{Inspection, Sample};

pub(super) const SECOND: u64 = 1_000_000_000;

// Real use, for each second. An idle poller at 10 Hz measured 0.3% of a core and 11 KB read.
const REAL_CPU: u64 = SECOND / 100;
const REAL_READ: u64 = 64 * 1024;
const REAL_WRITTEN: u64 = 1024;
/// A failing HTTPS poll at 1 Hz, with a token of 1 KB, measured 1.3 KB.
const REAL_NETWORK: u64 = 4 * 1024;

/// Work keeps a core until the scheduler takes it away, which is after some milliseconds. A poller
/// gives it up at once.
const LONGEST_POLL: Duration = Duration::from_millis(2);

/// What was used between two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Used {
    /// Nanoseconds on a core.
    pub cpu: u64,
    /// Bytes read.
    pub read: u64,
    /// Bytes written.
    pub written: u64,
    /// Bytes moved over TCP.
    pub network: u64,
}

impl Used {
    /// The growth of a tree's totals. One that fell has not grown.
    pub fn between(earlier: Sample, later: Sample) -> Self {
        Self {
            cpu: nanos(later.cpu.saturating_sub(earlier.cpu)),
            read: later.read.saturating_sub(earlier.read),
            written: later.written.saturating_sub(earlier.written),
            network: 0,
        }
    }

    pub(crate) fn between_inspections(earlier: Inspection, later: Inspection) -> Self {
        let network = later.network.saturating_sub(earlier.network);
        Self { network, ..Self::between(earlier.delegated, later.delegated) }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_add(other.cpu),
            read: self.read.saturating_add(other.read),
            written: self.written.saturating_add(other.written),
            network: self.network.saturating_add(other.network),
        }
    }

    /// Whether this much, over `window`, is life.
    pub fn is_real_over(self, window: Duration) -> bool {
        self.is_real(nanos(window))
    }

    pub(crate) fn is_real(self, window: u64) -> bool {
        reaches(self.cpu, REAL_CPU, window)
            || reaches(self.read, REAL_READ, window)
            || reaches(self.written, REAL_WRITTEN, window)
            || reaches(self.network, REAL_NETWORK, window)
    }
}

/// Whether a tree that used this much, and was given a core `wakeups` times, is probably polling.
///
/// This only words a diagnosis. Each rule that was tried for convicting pollers also fitted real
/// work.
pub fn is_polling(used: Used, wakeups: u64, window: Duration) -> bool {
    let window = nanos(window);
    let moves_data = reaches(used.written, REAL_WRITTEN * 64, window)
        || reaches(used.network, REAL_NETWORK, window);
    let brief = used.cpu / wakeups.max(1) < nanos(LONGEST_POLL) && used.cpu < window / 2;
    // A shell's loop wakes seldom, and starts a whole program each time.
    let light = used.cpu < window / 10;
    reaches(wakeups.saturating_mul(2), 1, window) && (brief || light) && !moves_data
}

/// Whether `amount` in `window` nanoseconds is at least `each_second`.
pub(super) fn reaches(amount: u64, each_second: u64, window: u64) -> bool {
    u128::from(amount) * u128::from(SECOND) >= u128::from(each_second) * u128::from(window)
}
