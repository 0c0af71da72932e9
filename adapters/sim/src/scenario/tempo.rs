//! Spans of time that fall on and around a peer's limits, where the races are.

use unwedge_core::{Limit, Policy};

use crate::entropy::Entropy;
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

    pub fn span(&self, entropy: &mut Entropy<'_>) -> u64 {
        match entropy.below(5) {
            0 | 1 => self.short(entropy),
            2 => entropy.below(33) * self.unit / 4,
            _ => {
                let limit = entropy.pick(&self.limits);
                let near = [limit, limit.saturating_sub(1), limit / 8 * 7, limit + 1];
                // Inside the confirmation of a last look, and at its end.
                let just_late = [limit + 5 * MILLISECOND, limit + 10 * MILLISECOND];
                if entropy.percent(25) { entropy.pick(&just_late) } else { entropy.pick(&near) }
            }
        }
    }

    /// A span that is within most limits, and never zero.
    pub fn short(&self, entropy: &mut Entropy<'_>) -> u64 {
        entropy.between(2, 8) * self.unit / 8
    }
}
