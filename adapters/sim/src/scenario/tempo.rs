//! Spans of time that fall on and around a peer's limits, where the races are.

use unwedge_core::{Limit, Policy};

use crate::dice::Dice;
use crate::script::Form;
use crate::span::{MILLISECOND, nanos};

pub(super) struct Tempo {
    pub unit: u64,
    limits: Vec<u64>,
}

impl Tempo {
    pub fn new(unit: u64, policy: &Policy, form: Form) -> Self {
        use Limit::*;
        let limits = [ProgressTimeout, PongTimeout, BusyLimit, StartupTimeout, Watchdog, Deadline]
            .into_iter()
            .chain([CancelGrace, Grace])
            .filter_map(|limit| policy.limit(limit, form.kind()).map(nanos))
            .filter(|limit| *limit <= 12 * unit);
        Self { unit, limits: limits.chain([unit]).collect() }
    }

    pub fn span(&self, dice: &mut Dice<'_>) -> u64 {
        match dice.below(5) {
            0 | 1 => self.short(dice),
            2 => dice.below(33) * self.unit / 4,
            _ => {
                let limit = dice.pick(&self.limits);
                let near = [limit, limit.saturating_sub(1), limit / 8 * 7, limit + 1];
                // Inside the confirmation of a last look, and at its end.
                let just_late = [limit + 5 * MILLISECOND, limit + 10 * MILLISECOND];
                if dice.percent(25) { dice.pick(&just_late) } else { dice.pick(&near) }
            }
        }
    }

    /// A span that is within most limits, and never zero.
    pub fn short(&self, dice: &mut Dice<'_>) -> u64 {
        dice.between(2, 8) * self.unit / 8
    }
}
