//! A regular file that the child writes its output to directly, in place of a pipe of ours.
//!
//! Other programs may write to the same file, even through the same descriptor, so the core is
//! told what the tree has written too, and who else has the file.

use std::time::Duration;

use unwedge_core::Time;
use unwedge_core::output::{Extent, childs_part};

use crate::handle::Tail;
use crate::process::Process;
use crate::sys::{self, Standard, Written};

const MOST_OFTEN: Duration = Duration::from_millis(10);
/// Output is noticed up to this much late, which only favours the child. Under the default limits
/// the loop wakes every 1074 ms, so each check takes the place of every second wake-up.
const LEAST_OFTEN: Duration = Duration::from_millis(2140);

#[derive(Debug)]
pub(crate) struct OutputFile {
    which: Standard,
    extent: Extent,
    /// What the tree had written when the file last changed.
    written: Written,
    /// Whether a process outside the tree has been seen with the file as its output.
    shared: bool,
    period: Duration,
    pub next_check: Time,
}

impl OutputFile {
    /// Call this before the child starts. `limit` is the shortest silence that matters.
    pub fn new(which: Standard, limit: Option<Duration>) -> Self {
        let period = limit.map_or(LEAST_OFTEN, |limit| limit / 16).clamp(MOST_OFTEN, LEAST_OFTEN);
        // What we said of an earlier child is in the file already.
        which.take_own_bytes(u64::MAX);
        let extent = sys::extent(which.fd());
        let written = Written::default();
        Self { which, extent, written, shared: false, period, next_check: Time::ZERO }
    }

    /// Whether the child has written to it since the last check. The end of that goes to `tail`.
    pub fn check(&mut self, now: Time, process: &mut dyn Process, tail: &mut Tail) -> bool {
        self.next_check = now + self.period;
        let new = sys::extent(self.which.fd());
        let old = std::mem::replace(&mut self.extent, new);
        let grown = new.size.saturating_sub(old.size);
        let ours = self.which.take_own_bytes(grown);
        if new == old || grown > 0 && ours == grown {
            return false;
        }
        let written = process.written().map(|new| {
            let old = std::mem::replace(&mut self.written, new);
            new.by_calls.abs_diff(old.by_calls).max(new.to_pages.abs_diff(old.to_pages))
        });
        let is_shared = || {
            self.shared = self.shared || sys::has_other_writer(self.which.fd());
            self.shared
        };
        let Some((end, length)) = childs_part(old, new, written, is_shared) else { return false };
        let length = length.min(tail.limit() as u64) as usize;
        tail.push(&sys::read_back(self.which.fd(), end, length).unwrap_or_default());
        true
    }
}
