//! What follows an attempt. It is a pure function of the policy, the history and that attempt's end.

use core::fmt;
use core::time::Duration;

use super::{Attempt, AttemptEnd, Reason, RestartPolicy};
use crate::time::nanos;

/// A program that has run before may be missing for a moment, as during a deployment.
const FAILED_STARTS: u32 = 3;

/// What a [`Restarter`](super::Restarter) decided when an attempt ended.
///
/// It holds all that it was decided from, so a journal can verify it with no earlier record. It
/// displays as words for a log, which may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub(super) policy: RestartPolicy,
    pub(super) history: History,
    pub(super) end: AttemptEnd,
    pub(super) action: Action,
}

/// What follows an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Another attempt.
    #[non_exhaustive]
    Restart {
        /// How long after the end of this one.
        delay: Duration,
    },
    /// No more attempts.
    Finish(Finish),
}

/// Why no more attempts are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Finish {
    /// The policy does not restart an attempt that ended as the last one did.
    NotCovered,
    /// The caller asked for a stop, or is draining.
    Stopped,
    /// Part of the last attempt still runs, and another would run beside it.
    Survivors,
    /// The limit on restarts has been reached.
    MaxRestarts,
    /// Too many attempts in a row failed without a stable run.
    CrashLoop,
    /// The first attempt could not be started, or three in a row could not.
    CannotStart,
}

impl Finish {
    /// Its name in reports, such as `crash_loop`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::NotCovered => "not_covered",
            Self::Stopped => "stopped",
            Self::Survivors => "survivors",
            Self::MaxRestarts => "max_restarts",
            Self::CrashLoop => "crash_loop",
            Self::CannotStart => "cannot_start",
        }
    }
}

/// All that a restarter remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    pub seed: u64,
    /// How many attempts have begun.
    pub attempts: u64,
    /// How many in a row have failed, since the last success or the start of the last stable run.
    pub failures: u32,
    /// How many in a row could not be started.
    pub failed_starts: u32,
    pub stopped: bool,
}

impl History {
    /// The history once the current attempt has ended.
    pub fn after(self, end: AttemptEnd, policy: &RestartPolicy) -> Self {
        let failures = match end.reason {
            Reason::Succeeded => 0,
            _ if end.is_stable(policy) => 1,
            _ => self.failures.saturating_add(1),
        };
        let failed_starts = match end.reason {
            Reason::NotStarted if end.has_run() => 1,
            Reason::NotStarted => self.failed_starts.saturating_add(1),
            _ => 0,
        };
        Self { failures, failed_starts, ..self }
    }
}

impl Decision {
    /// The attempt that ended.
    pub fn attempt(&self) -> Attempt {
        Attempt(self.history.attempts)
    }

    /// How it ended.
    pub fn end(&self) -> AttemptEnd {
        self.end
    }

    /// What follows it.
    pub fn action(&self) -> Action {
        self.action
    }

    /// How many attempts in a row have now failed, since the start of the last stable run.
    pub fn failures(&self) -> u32 {
        self.history.after(self.end, &self.policy).failures
    }

    pub(super) fn new(policy: &RestartPolicy, history: History, end: AttemptEnd) -> Self {
        Self { policy: policy.clone(), history, end, action: decide(policy, history, end) }
    }

    /// What this release decides from the same facts.
    pub(crate) fn replayed(&self) -> Action {
        decide(&self.policy, self.history, self.end)
    }
}

fn decide(policy: &RestartPolicy, before: History, end: AttemptEnd) -> Action {
    let history = before.after(end, policy);
    let History { attempts, failures, failed_starts, stopped, .. } = history;
    // The failure that ends a stable run is no crash loop, however low the limit.
    let unstable = !end.is_stable(policy);
    Action::Finish(if stopped || end.reason == Reason::Stopped {
        Finish::Stopped
    } else if failed_starts >= FAILED_STARTS || (attempts == 1 && !end.has_run()) {
        Finish::CannotStart
    } else if !policy.when.covers(end.reason) {
        Finish::NotCovered
    } else if end.survivors {
        Finish::Survivors
    } else if policy.max_restarts.is_some_and(|most| attempts > u64::from(most)) {
        Finish::MaxRestarts
    } else if unstable && policy.crash_loop.is_some_and(|most| failures >= most) {
        Finish::CrashLoop
    } else {
        return Action::Restart { delay: delay(policy, history) };
    })
}

/// Always between the first delay and the longest. At the cap, jitter shortens it instead, so that
/// peers that failed together still drift apart.
fn delay(policy: &RestartPolicy, history: History) -> Duration {
    let (first, cap) = (nanos(policy.backoff), nanos(policy.max_backoff));
    let doubled = first.saturating_mul(2u64.saturating_pow(history.failures.saturating_sub(1)));
    let most = doubled.saturating_add(doubled / 4).min(cap);
    let least = (most - most / 5).max(first).min(most);
    let share = u128::from(split_mix(history.seed, history.attempts));
    Duration::from_nanos(least + ((u128::from(most - least) * share) >> 64) as u64)
}

/// The `index`th number of the SplitMix64 sequence. Journals depend on it, so it never changes.
fn split_mix(seed: u64, index: u64) -> u64 {
    let mut mixed = seed.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt {}: {}; ", self.attempt(), self.end.reason)?;
        match self.action {
            Action::Restart { delay } => write!(f, "restarting in {delay:.1?}"),
            Action::Finish(finish) => write!(f, "no restart ({finish})"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
