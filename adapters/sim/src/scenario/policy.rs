//! Policies, from the ordinary to the absurd.

use std::time::Duration;

use crate::entropy::Entropy;
use crate::span::{MILLISECOND, NEVER, duration};
use crate::{Policy, Step};

/// Returns a policy, and whether any of its settings is extreme.
pub(super) fn draw(entropy: &mut Entropy<'_>, unit: u64) -> (Policy, bool) {
    let mut settings =
        Settings { chance_of_extreme: entropy.pick(&[0, 0, 0, 0, 15]), unit, extreme: false };
    let mut nested =
        [(1, 3), (2, 6), (4, 16)].map(|(least, most)| settings.limit(entropy, least, most));
    nested.sort();
    let [pong, progress, busy] = nested;
    let choice = entropy.below(8);
    let is_service = choice == 7;
    let mut policy = match choice {
        0..=4 => Policy::builder().progress_timeout(progress).busy_limit(busy),
        5 => Policy::builder().progress_timeout(progress).busy_limit(None),
        6 => Policy::builder().progress_timeout(progress),
        _ => Policy::builder().service(),
    };
    // The default pong timeout is ten seconds, which would outlast most scenarios. It gives way to
    // a progress timeout, and a command then has one quiet window.
    if is_service || !entropy.percent(25) {
        policy = policy.pong_timeout(if entropy.percent(15) { progress } else { pong });
    }
    if let Some(startup) = entropy.maybe(70, |entropy| settings.optional(entropy, 90, 1, 8)) {
        policy = policy.startup_timeout(startup);
    }
    if let Some(cap) = entropy.maybe(40, |entropy| settings.optional(entropy, 80, 1, 8)) {
        policy = policy.wait_cap(cap);
    }
    if entropy.percent(15) {
        policy = policy.first_step(entropy.pick(&[Step::Terminate, Step::Kill]));
    }
    let policy = (policy.deadline(settings.optional(entropy, 25, 2, 24)))
        .watchdog(settings.optional(entropy, 70, 1, 6))
        .consumer_timeout(settings.optional(entropy, 40, 1, 6))
        .dump_wait(entropy.maybe(25, |entropy| settings.wait(entropy)))
        .cancel_grace(settings.wait(entropy))
        .grace(settings.wait(entropy))
        // A scenario has to end, so this one is never endless.
        .kill_wait(settings.wait(entropy).min(duration(4 * unit)))
        .observe_only(entropy.percent(10))
        .keep_leftovers(entropy.percent(15));
    (policy.build().expect("the limits are nested, and none is zero"), settings.extreme)
}

struct Settings {
    unit: u64,
    chance_of_extreme: u64,
    extreme: bool,
}

impl Settings {
    fn limit(&mut self, entropy: &mut Entropy<'_>, least: u64, most: u64) -> Duration {
        if !entropy.percent(self.chance_of_extreme) {
            return duration(entropy.between(2 * least, 2 * most) * self.unit / 2);
        }
        self.extreme = true;
        // A tiny limit wakes the loop each millisecond, which only a short scenario can afford.
        let choices = [NEVER - 1, NEVER / 2, 1, 999, MILLISECOND];
        duration(entropy.pick(if self.unit < 10 * MILLISECOND { &choices } else { &choices[..2] }))
    }

    fn optional(
        &mut self,
        entropy: &mut Entropy<'_>,
        chance: u64,
        least: u64,
        most: u64,
    ) -> Option<Duration> {
        entropy.maybe(chance, |entropy| self.limit(entropy, least, most))
    }

    fn wait(&mut self, entropy: &mut Entropy<'_>) -> Duration {
        if entropy.percent(10) { Duration::ZERO } else { self.limit(entropy, 1, 3) }
    }
}
