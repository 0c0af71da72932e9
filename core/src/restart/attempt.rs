//! One run of a peer, and what a restarter needs to know of its end.

use core::fmt;
use core::time::Duration;

use super::RestartPolicy;
use crate::{Cause, Ending, Exit, Limit, Outcome, Step};

/// Names one attempt of one [`Restarter`](super::Restarter). It displays as its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt(pub(super) u64);

impl Attempt {
    /// Its number: 1 for the first attempt, 2 for the first restart, and so on.
    pub const fn number(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why an attempt ended, as far as restarting it is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// It did its work.
    Succeeded,
    /// It had a bad status or result, lost its channel, or broke the protocol.
    Failed,
    /// It was stuck.
    Stuck,
    /// Its deadline passed.
    Deadline,
    /// The caller stopped it, or stopped taking its output. No attempt follows this.
    Stopped,
    /// It could not be started.
    NotStarted,
}

impl Reason {
    /// Its name in reports, such as `not_started`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stuck => "stuck",
            Self::Deadline => "deadline",
            Self::Stopped => "stopped",
            Self::NotStarted => "not_started",
        }
    }
}

/// How an attempt ended. Make one from its [`Outcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptEnd {
    pub(super) reason: Reason,
    pub(super) worked_for: Duration,
    pub(super) survivors: bool,
}

impl AttemptEnd {
    /// An attempt that could not be started.
    pub const NOT_STARTED: Self = Self::new(Reason::NotStarted, Duration::ZERO);

    /// An attempt that worked for this long, and of which nothing is left.
    pub const fn new(reason: Reason, worked_for: Duration) -> Self {
        Self { reason, worked_for, survivors: false }
    }

    /// The same with another reason, for a caller that knows more than the outcome says.
    #[must_use]
    pub const fn with_reason(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    /// The same, but a stable run however short it was, as for a worker that has finished a job.
    #[must_use]
    #[doc(hidden)]
    pub const fn stable(self) -> Self {
        Self { worked_for: Duration::MAX, ..self }
    }

    /// The same, but part of its tree still runs, as leftovers that were kept do.
    #[must_use]
    pub const fn with_survivors(self) -> Self {
        Self { survivors: true, ..self }
    }

    /// Why it ended.
    pub const fn reason(&self) -> Reason {
        self.reason
    }

    pub(crate) const fn has_survivors(&self) -> bool {
        self.survivors
    }

    /// Whether anything ran. In a pool, workers may have been recycled before one failed to start.
    pub(super) fn has_run(&self) -> bool {
        self.reason != Reason::NotStarted || !self.worked_for.is_zero()
    }

    pub(super) fn is_stable(&self, policy: &RestartPolicy) -> bool {
        self.has_run() && self.worked_for >= policy.stable_after
    }
}

impl From<&Outcome> for AttemptEnd {
    fn from(outcome: &Outcome) -> Self {
        let completed = outcome.ending.is_none_or(|ending| ending == Ending::Completed);
        let reason = match outcome.cause {
            Cause::Exited if completed && outcome.exit.is_some_and(Exit::success) => {
                Reason::Succeeded
            }
            Cause::Completed if completed => Reason::Succeeded,
            Cause::Exited | Cause::Completed | Cause::Dead | Cause::ProtocolError => Reason::Failed,
            Cause::Stuck => Reason::Stuck,
            Cause::Deadline => Reason::Deadline,
            Cause::Cancelled | Cause::ConsumerStalled => Reason::Stopped,
        };
        // A peer that hangs at once must not seem stable because its limit took long to lapse.
        let evidence = outcome.verdict.evidence;
        let stuck_for = match outcome.verdict.limit {
            _ if reason != Reason::Stuck => Duration::ZERO,
            Some(Limit::StartupTimeout | Limit::BusyLimit) => evidence.since_progress,
            _ => evidence.since_life,
        };
        let own = evidence.elapsed.saturating_sub(evidence.discounted);
        let survivors = outcome.last_step == Some(Step::GiveUp);
        Self { reason, worked_for: own.saturating_sub(stuck_for), survivors }
    }
}
