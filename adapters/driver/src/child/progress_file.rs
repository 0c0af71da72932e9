//! A file whose changes are progress.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use unwedge_core::Time;

const MOST_OFTEN: Duration = Duration::from_millis(10);
const LEAST_OFTEN: Duration = Duration::from_secs(1);

/// It is polled, because change notification misses network mounts and files that are replaced.
#[derive(Debug)]
pub(crate) struct ProgressFile {
    path: PathBuf,
    seen: Option<Stamp>,
    period: Duration,
    pub next_check: Time,
}

/// Only compared for equality, so the wall clock decides nothing.
type Stamp = (Option<SystemTime>, u64);

impl ProgressFile {
    pub fn new(path: PathBuf, progress_timeout: Option<Duration>) -> Self {
        let period = progress_timeout.map_or(LEAST_OFTEN, |timeout| timeout / 8);
        let period = period.clamp(MOST_OFTEN, LEAST_OFTEN);
        let mut file = Self { path, seen: None, period, next_check: Time::ZERO };
        file.seen = file.stamp();
        file
    }

    /// Whether it has appeared, changed or gone since the last check.
    pub fn check(&mut self, now: Time) -> bool {
        self.next_check = now + self.period;
        let stamp = self.stamp();
        std::mem::replace(&mut self.seen, stamp) != stamp
    }

    fn stamp(&self) -> Option<Stamp> {
        self.path.metadata().ok().map(|metadata| (metadata.modified().ok(), metadata.len()))
    }
}
