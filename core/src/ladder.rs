//! The ladder: which step a teardown is on, and when the next one is due.

use crate::Step;
use crate::clock::Now;
use crate::policy::Settings;
use crate::time::NEVER;

/// A teardown under way. Its waits are in observed time, so that each step gets its grace even if
/// the supervisor is away; a pause of the peer does not hold them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ladder {
    pub step: Step,
    pub taken_at: u64,
    pub until: u64,
}

/// The real times by which a drain wants each of its steps taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Drain {
    pub terminate_by: u64,
    pub kill_by: u64,
}

impl Drain {
    pub const NONE: Self = Self { terminate_by: NEVER, kill_by: NEVER };

    /// Terminate comes by half-time, so that a short drain is not spent wholly on Cancel.
    pub fn within(now: Now, span: u64) -> Self {
        Self {
            terminate_by: now.real.saturating_add(span / 2),
            kill_by: now.real.saturating_add(span),
        }
    }

    pub fn sooner(self, other: Self) -> Self {
        Self {
            terminate_by: self.terminate_by.min(other.terminate_by),
            kill_by: self.kill_by.min(other.kill_by),
        }
    }
}

impl Ladder {
    /// Takes the gentlest step, from `least` on, that the policy and the peer allow.
    pub fn take(least: Step, can_cancel: bool, settings: &Settings, now: Now) -> Self {
        let allowed = |step: Step| least <= step && settings.first_step <= step;
        let step = if least == Step::Dump && settings.dump_wait != NEVER {
            Step::Dump
        } else if can_cancel && allowed(Step::Cancel) {
            Step::Cancel
        } else if allowed(Step::Terminate) {
            Step::Terminate
        } else {
            least.max(Step::Kill)
        };
        let taken_at = now.observed();
        Self { step, taken_at, until: taken_at.saturating_add(wait_after(step, settings)) }
    }

    pub fn next_step(self) -> Step {
        match self.step {
            Step::Dump => Step::Cancel,
            Step::Cancel => Step::Terminate,
            Step::Terminate => Step::Kill,
            Step::Kill | Step::GiveUp => Step::GiveUp,
        }
    }

    /// The real time at which the next step is due.
    pub fn due(self, drain: Drain, now: Now) -> u64 {
        let hurried = match self.step {
            Step::Dump | Step::Cancel => drain.terminate_by,
            Step::Terminate => drain.kill_by,
            Step::Kill | Step::GiveUp => NEVER,
        };
        now.when_observed(self.until).min(hurried)
    }

    /// Lengthens the grace to `span` from now, but to no more than `cap` in all.
    pub fn extend(&mut self, span: u64, cap: u64, now: Now) {
        if self.step == Step::Terminate {
            let asked = now.observed().saturating_add(span);
            self.until = self.until.max(asked.min(self.taken_at.saturating_add(cap)));
        }
    }
}

pub(crate) fn wait_after(step: Step, settings: &Settings) -> u64 {
    match step {
        Step::Dump => settings.dump_wait,
        Step::Cancel => settings.cancel_grace,
        Step::Terminate => settings.grace,
        Step::Kill => settings.kill_wait,
        Step::GiveUp => NEVER,
    }
}
