//! A regular file that the child writes its output to directly, in place of a pipe of ours.
//!
//! Other programs may write to the same file, even through the same descriptor, so a change is the
//! child's output only if its tree has written something too.

use std::time::Duration;

use unwedge_core::Time;

use crate::handle::Tail;
use crate::process::Process;
use crate::sys::{self, Extent, Standard, Written};

const MOST_OFTEN: Duration = Duration::from_millis(10);
/// Output is noticed up to this much late, which only favours the child.
const LEAST_OFTEN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct OutputFile {
    which: Standard,
    extent: Extent,
    /// What the tree had written when the file last changed.
    written: Written,
    period: Duration,
    pub next_check: Time,
}

impl OutputFile {
    /// Call this before the child starts. `limit` is the shortest silence that matters.
    pub fn new(which: Standard, limit: Option<Duration>) -> Self {
        let period = limit.map_or(LEAST_OFTEN, |limit| limit / 16).clamp(MOST_OFTEN, LEAST_OFTEN);
        let extent = Extent::of(which.fd());
        Self { which, extent, written: Written::default(), period, next_check: Time::ZERO }
    }

    /// Whether the child has written to it since the last check. The end of that goes to `tail`.
    pub fn check(&mut self, now: Time, process: &mut dyn Process, tail: &mut Tail) -> bool {
        self.next_check = now + self.period;
        let new = Extent::of(self.which.fd());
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
        let Some((end, length)) = childs_part(old, new, written) else { return false };
        let length = length.min(tail.limit() as u64) as usize;
        tail.push(&sys::read_back(self.which.fd(), end, length).unwrap_or_default());
        true
    }
}

/// The end and the length of what the child wrote, given how many bytes its tree has `written` to
/// anything, if that is known.
fn childs_part(old: Extent, new: Extent, written: Option<u64>) -> Option<(u64, u64)> {
    let grown = new.size.saturating_sub(old.size);
    if new.position == old.position {
        // It was written through another descriptor, as after opening /dev/stdout.
        let length = if grown > 0 { grown } else { new.size };
        return (length > 0 && written? >= length).then_some((new.size, length));
    }
    let start = [old.size, old.position].into_iter().find(|&start| start < new.position);
    let length = (new.position - start.unwrap_or(0)).min(written.unwrap_or(u64::MAX));
    (written != Some(0)).then_some((new.position, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(size: u64, position: u64) -> Extent {
        Extent { size, position }
    }

    #[test]
    fn what_was_in_the_log_before_is_not_the_childs() {
        assert_eq!(childs_part(at(500, 0), at(520, 520), Some(9000)), Some((520, 20)));
    }

    #[test]
    fn a_change_while_the_tree_wrote_nothing_is_anothers() {
        assert_eq!(childs_part(at(0, 0), at(20, 20), Some(0)), None);
        assert_eq!(childs_part(at(0, 0), at(20, 0), Some(8)), None);
    }

    #[test]
    fn a_child_that_opened_the_file_again_is_known_by_what_it_wrote() {
        assert_eq!(childs_part(at(5, 5), at(25, 5), Some(20)), Some((25, 20)));
    }

    #[test]
    fn a_tree_that_cannot_be_inspected_is_credited_with_what_went_through_its_descriptor() {
        assert_eq!(childs_part(at(0, 0), at(20, 20), None), Some((20, 20)));
        assert_eq!(childs_part(at(0, 0), at(20, 0), None), None);
    }
}
