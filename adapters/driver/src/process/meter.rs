//! Running totals of what a tree uses, from readings of members that come and go.
//!
//! The totals grow by each member's growth since the last reading, so they never fall. When a
//! member is reaped the kernel adds all that it ever used to its parent; the part that was
//! already counted is taken off again. Every race here errs towards life.

use std::collections::BTreeMap;
use std::time::Duration;

use unwedge_core::{Sample, Time};

use super::trace::Trace;
use crate::sys::{Fault, Kernel, Stat, Thread, Usage};

/// Over less than this, one ordinary wait for a core would be most of the window.
const SHORTEST_WINDOW: Duration = Duration::from_millis(100);

/// A tree's totals, and the readings that they were last brought up to date with.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    total: Sample,
    readings: BTreeMap<u32, Reading>,
    /// When `threads` were read.
    at: Option<Time>,
    threads: BTreeMap<u32, Thread>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    born: u64,
    parent: u32,
    cpu: Duration,
    reaped_cpu: Duration,
    read: u64,
    written: u64,
}

impl Meter {
    /// Reads the members, and returns the new totals. Of `keeper`, only what it reaped counts.
    pub(crate) fn sample(
        &mut self,
        kernel: &impl Kernel,
        trace: &Trace,
        keeper: Option<&Stat>,
    ) -> Sample {
        let now = kernel.now();
        if trace.partial || self.read(now, trace.all(), keeper, |it| kernel.usage(it)).is_none() {
            // Our own lack of descriptors must not convict a tree, so it passes for busy.
            self.total.cpu += self.at.map_or(Duration::ZERO, |at| now.since(at));
            self.at = Some(now);
        }
        self.total
    }

    /// The same for any processes, or `None` if a read failed through a fault of ours.
    pub(crate) fn read(
        &mut self,
        now: Time,
        members: &[Stat],
        keeper: Option<&Stat>,
        usage: impl Fn(&Stat) -> Result<Usage, Fault>,
    ) -> Option<Sample> {
        let mut readings = BTreeMap::new();
        let mut threads = BTreeMap::new();
        for process in keeper.into_iter().chain(members) {
            let usage = match usage(process) {
                Ok(usage) => usage,
                Err(Fault::Failed) => return None,
                Err(Fault::Gone | Fault::Denied) => continue,
            };
            // A zombie's I/O is hidden from its own user, but it has not gone down.
            let last = self.last(process.pid, process.born);
            let (read, written) = usage.io.unwrap_or((last.read, last.written));
            let mut reading = Reading {
                born: process.born,
                parent: process.parent,
                cpu: Duration::ZERO,
                reaped_cpu: process.reaped_cpu,
                read,
                written,
            };
            if keeper.is_none_or(|keeper| !keeper.is(process)) {
                reading.cpu = usage.cpu;
                threads.extend(usage.threads.iter().map(|thread| (thread.id, *thread)));
            }
            readings.insert(process.pid, reading);
        }

        self.hand_down(&readings);
        let mut ran = Duration::ZERO;
        for (&pid, new) in &readings {
            let old = self.last(pid, new.born);
            ran += new.cpu.saturating_sub(old.cpu) + new.reaped_cpu.saturating_sub(old.reaped_cpu);
            self.total.read += new.read.saturating_sub(old.read);
            self.total.written += new.written.saturating_sub(old.written);
        }
        self.readings = readings;
        let wanted = self.close_window(now, threads);
        self.total.cpu += ran.max(wanted);
        Some(self.total)
    }

    /// The demand since the window began. A window that is too short to tell stays open.
    fn close_window(&mut self, now: Time, threads: BTreeMap<u32, Thread>) -> Duration {
        let window = self.at.map(|at| now.since(at));
        // A thread that has not slept wanted all of any window, and a conviction may be next.
        let never_slept = |new: &Thread| {
            let old = self.threads.get(&new.id);
            new.runnable.is_some() && old.is_some_and(|old| old.runnable == new.runnable)
        };
        let short = window.is_some_and(|window| window < SHORTEST_WINDOW);
        if short && !threads.values().any(never_slept) {
            return Duration::ZERO;
        }
        let wanted = self.demand(&threads, window.unwrap_or_default());
        let before = |new: &Thread| self.threads.get(&new.id).map_or(0, |old| old.wakeups);
        let wakeups = threads.values().map(|new| new.wakeups.saturating_sub(before(new)));
        self.total.wakeups += wakeups.sum::<u64>();
        (self.at, self.threads) = (Some(now), threads);
        wanted
    }

    fn last(&self, pid: u32, born: u64) -> Reading {
        let last = self.readings.get(&pid).filter(|last| last.born == born);
        last.copied().unwrap_or_default()
    }

    /// Moves the last reading of each member that has left to its nearest remaining ancestor.
    fn hand_down(&mut self, present: &BTreeMap<u32, Reading>) {
        let remains = |pid, old: &Reading| present.get(&pid).is_some_and(|r| r.born == old.born);
        let left = self.readings.iter().filter(|(pid, r)| !remains(**pid, r));
        for gone in left.map(|(_, reading)| *reading).collect::<Vec<_>>() {
            let mut pid = gone.parent;
            // Bounded, because reused ids could make a loop of the parents on record.
            for _ in 0..self.readings.len() {
                let Some(heir) = self.readings.get_mut(&pid) else {
                    break;
                };
                if remains(pid, heir) {
                    heir.reaped_cpu += gone.cpu + gone.reaped_cpu;
                    heir.read += gone.read;
                    heir.written += gone.written;
                    break;
                }
                pid = heir.parent;
            }
        }
    }

    /// For how much of `window` the tree wanted a core, where that shows work and not noise.
    ///
    /// On loaded cores every wake-up waits, so an idle poller's waits alone can pass for use.
    /// Work that is held up waits for most of the time, or never goes to sleep at all.
    fn demand(&self, threads: &BTreeMap<u32, Thread>, window: Duration) -> Duration {
        // Short-lived processes take their waits with them, but one of them or their parent is
        // always in the queue.
        let queued = |all: &BTreeMap<u32, Thread>| all.values().any(|it| it.runnable.is_some());
        if !self.threads.keys().eq(threads.keys()) && queued(&self.threads) && queued(threads) {
            return window;
        }
        let demand = |new: &Thread| {
            let old = self.threads.get(&new.id);
            // The kernel books a wait only when it ends, so a starved thread shows none.
            if new.runnable.is_some() && old.is_some_and(|old| old.runnable == new.runnable) {
                return window;
            }
            let before = old.map_or(Duration::ZERO, |old| old.waited);
            match new.waited.saturating_sub(before) {
                waited if waited >= window / 2 => waited.min(window),
                _ => Duration::ZERO,
            }
        };
        threads.values().map(demand).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT: Duration = Duration::from_millis(60);

    /// What one thread is credited with over a short window, given how it stood at each end.
    fn credit(ends: [(Option<u64>, Duration); 2]) -> Duration {
        let [first, second] = ends.map(|(runnable, waited)| {
            BTreeMap::from([(7, Thread { id: 7, waited, wakeups: 0, runnable })])
        });
        let mut meter = Meter::default();
        meter.close_window(Time::ZERO, first);
        meter.close_window(Time::ZERO + SHORT, second)
    }

    #[test]
    fn a_starved_thread_shows_demand_in_however_short_a_window() {
        assert_eq!(credit([(Some(3), Duration::ZERO); 2]), SHORT);
    }

    #[test]
    fn a_starved_succession_of_children_shows_demand_whichever_of_it_is_in_the_queue() {
        let tree = |threads: &[(u32, Option<u64>)]| -> BTreeMap<_, _> {
            let thread = |&(id, runnable)| (id, Thread { id, runnable, ..Thread::default() });
            threads.iter().map(thread).collect()
        };
        let (parent, child) = (tree(&[(7, Some(3))]), tree(&[(7, None), (8, Some(0))]));
        let asleep = tree(&[(7, None), (9, None)]);
        let window = SHORTEST_WINDOW;
        for (first, second, wanted) in [
            (&parent, &child, window),
            (&child, &parent, window),
            (&child, &asleep, Duration::ZERO),
        ] {
            let mut meter = Meter::default();
            meter.close_window(Time::ZERO, first.clone());
            assert_eq!(meter.close_window(Time::ZERO + window, second.clone()), wanted);
        }
    }

    #[test]
    fn one_long_wait_of_a_poller_does_not() {
        assert_eq!(credit([(Some(3), Duration::ZERO), (Some(4), SHORT)]), Duration::ZERO);
    }
}
