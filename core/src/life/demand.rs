//! When waiting for a core counts as use of one.

use alloc::collections::BTreeMap;
use core::time::Duration;

use crate::Time;

/// Over less than this, one ordinary wait for a core would be most of the window.
const SHORTEST_WINDOW: Duration = Duration::from_millis(100);

/// One thread's demand for a core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// Its id.
    pub id: u32,
    /// Its waits for a core, not counting one that is still going on.
    pub waited: Duration,
    /// How often it has been given a core.
    pub wakeups: u64,
    /// If it is running or wants to, how many times it has gone to sleep in its life.
    pub runnable: Option<u64>,
}

/// A tree's threads as they were at the start of the present window.
#[derive(Debug, Default)]
pub struct Demand {
    at: Option<Time>,
    threads: BTreeMap<u32, Thread>,
    /// How often they have been given a core, in all windows so far.
    pub wakeups: u64,
}

impl Demand {
    /// The threads could not be read. Our own lack of descriptors must not convict a tree, so it is
    /// taken to have wanted the whole window.
    pub fn assume_busy(&mut self, now: Time) -> Duration {
        self.at.replace(now).map_or(Duration::ZERO, |at| now.since(at))
    }

    /// The demand since the window began. A window that is too short to tell stays open.
    pub fn close_window(&mut self, now: Time, threads: BTreeMap<u32, Thread>) -> Duration {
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
        self.wakeups += wakeups.sum::<u64>();
        (self.at, self.threads) = (Some(now), threads);
        wanted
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
        let mut demand = Demand::default();
        demand.close_window(Time::ZERO, first);
        demand.close_window(Time::ZERO + SHORT, second)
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
            let mut demand = Demand::default();
            demand.close_window(Time::ZERO, first.clone());
            assert_eq!(demand.close_window(Time::ZERO + window, second.clone()), wanted);
        }
    }

    #[test]
    fn one_long_wait_of_a_poller_does_not() {
        assert_eq!(credit([(Some(3), Duration::ZERO), (Some(4), SHORT)]), Duration::ZERO);
    }
}
