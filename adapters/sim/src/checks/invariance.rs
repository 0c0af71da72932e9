//! A scenario always gives the same trace, and chunking, the epoch and unrelated peers change
//! no verdict, step or outcome, nor its time.

use super::{Violation, is_action};
use crate::World;
use crate::history::{Entry, Fact};
use crate::scenario::{Scenario, Variation};

/// Plays the scenario again, with its variation, and compares that with `world`.
pub(crate) fn check(scenario: &Scenario, world: &World) -> Result<(), Violation> {
    compare(scenario.variation, world, &scenario.varied().play())
}

pub(crate) fn compare(variation: Variation, world: &World, twin: &World) -> Result<(), Violation> {
    let matters = |entry: &&Entry| match variation {
        Variation::None => true,
        Variation::Alone if entry.peer != Some(0) => false,
        _ => is_action(entry.fact) || matches!(entry.fact, Fact::Verdict(..)),
    };
    let [first, second] = [world, twin].map(|world| {
        let machine = world.machine();
        let entries = machine.history.iter().filter(matters);
        let mut facts: Vec<_> = entries.map(|it| (it.peer, it.stamp.at, it.fact)).collect();
        facts.sort_by_key(|(peer, ..)| *peer);
        facts
    });
    let mut pairs = (0..first.len().max(second.len())).map(|at| (first.get(at), second.get(at)));
    match pairs.find(|(first, second)| first != second) {
        None => Ok(()),
        Some((first, second)) => Err(Violation {
            check: "invariance",
            message: format!("with the variation {variation:?}, {first:?} became {second:?}"),
        }),
    }
}
