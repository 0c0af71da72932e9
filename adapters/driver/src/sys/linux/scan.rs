//! Scans of every process, shared by all trees and rationed.
//!
//! Nothing lists the members of a process group, so its orphans can be found in no other way.

use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use unwedge_core::Time;

use super::procfs;
use crate::sys::kernel::{Fault, GroupScan};
use crate::sys::now;

/// How far ahead of their ration scans may run, so that a lone exit never waits for one.
const BURST: Duration = Duration::from_millis(20);
/// When to try again after a scan has failed.
const RETRY: Duration = Duration::from_millis(50);

/// Too short a time for even the 32,768 ids of a small system to come round.
const YOUTH: Duration = Duration::from_millis(100);
/// With more ids than this to try, a shared scan is the cheaper.
const FEW_IDS: u32 = 256;

static GROUPS: Mutex<Scan> = Mutex::new(Scan::new(Duration::from_micros(10)));
static PARENTS: Mutex<Scan> = Mutex::new(Scan::new(Duration::from_micros(50)));

/// The members of a process group.
pub(crate) fn group(group: u32, since: Time) -> GroupScan {
    let group_of = |pid: u32| {
        // Not rustix's call, which takes the group 0 of a kernel thread for impossible.
        // SAFETY: the call takes no pointers.
        let group = unsafe { libc::getpgid(pid.cast_signed()) };
        u32::try_from(group).map_err(|_| Fault::Gone)
    };
    let mut scan = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
    if !scan.covers(since)
        && let Some(ids) = ids_since(group)
    {
        let pids = ids.filter(|&pid| group_of(pid) == Ok(group)).collect();
        return GroupScan { pids, stale_until: None };
    }
    scan.find(group, since, group_of)
}

/// Every id handed out since `leader` was born, if it is so young that they cannot have wrapped.
///
/// This spares short-lived children a scan, and so the ration, before Linux 6.9.
fn ids_since(leader: u32) -> Option<RangeInclusive<u32>> {
    let born = procfs::ticks(procfs::stat(leader).ok()?.born)?;
    let last = procfs::read("/proc/sys/kernel/ns_last_pid").ok()?;
    let last = u32::try_from(procfs::numbers(&last).next()?).ok()?;
    let young = now().since(Time::ZERO + born) < YOUTH;
    (young && last.checked_sub(leader)? < FEW_IDS).then_some(leader..=last)
}

/// The children of a process, on a kernel that does not list them.
pub(crate) fn children(parent: u32) -> Vec<u32> {
    let parent_of = |pid| procfs::stat(pid).map(|stat| stat.parent);
    // Recent enough to serve one walk of a tree.
    let since = Time::ZERO + now().since(Time::ZERO + Duration::from_millis(2));
    let mut scan = PARENTS.lock().unwrap_or_else(PoisonError::into_inner);
    scan.find(parent, since, parent_of).pids
}

struct Scan {
    /// Pairs of a key and a pid, in order.
    entries: Vec<(u32, u32)>,
    begun: Option<Time>,
    /// The time that each process scanned uses up: several times what it takes to read.
    price: Duration,
    paid_until: Time,
}

impl Scan {
    const fn new(price: Duration) -> Self {
        Self { entries: Vec::new(), begun: None, price, paid_until: Time::ZERO }
    }

    fn covers(&self, since: Time) -> bool {
        self.begun.is_some_and(|begun| begun >= since)
    }

    fn find(&mut self, key: u32, since: Time, key_of: fn(u32) -> Result<u32, Fault>) -> GroupScan {
        let now = now();
        let stale_until = if self.covers(since) {
            None
        } else if self.paid_until > now + BURST {
            Some(self.paid_until)
        } else {
            self.renew(now, key_of).err().map(|_| now + RETRY)
        };
        let first = self.entries.partition_point(|entry| entry.0 < key);
        let entries = self.entries[first..].iter();
        GroupScan {
            pids: entries.map_while(|e| (e.0 == key).then_some(e.1)).collect(),
            stale_until,
        }
    }

    fn renew(&mut self, now: Time, key_of: fn(u32) -> Result<u32, Fault>) -> Result<(), Fault> {
        let mut entries = Vec::new();
        for pid in procfs::ids_in("/proc")? {
            entries.extend(procfs::optional(key_of(pid))?.map(|key| (key, pid)));
        }
        entries.sort_unstable();
        let count = u32::try_from(entries.len()).unwrap_or(u32::MAX);
        self.paid_until = self.paid_until.max(now) + self.price * count;
        (self.entries, self.begun) = (entries, Some(now));
        Ok(())
    }
}
