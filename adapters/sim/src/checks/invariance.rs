//! A scenario always gives the same trace, and chunking, the epoch and unrelated peers change
//! no verdict, step or outcome, nor its time.

use unwedge_core::Health;

use super::{Violation, is_action};
use crate::World;
use crate::history::{Deed, Entry, Fact};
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
        let chunked = |entry: &Entry| {
            let is_stream = |peer: usize| machine.peer_states[peer].script.form.dialect().is_some();
            matches!(variation, Variation::Chunk(_)) && entry.peer.is_some_and(is_stream)
        };
        let entries = machine.history.iter().filter(|entry| {
            matters(entry) && !(chunked(entry) && is_superseded(entry, &machine.history))
        });
        let mut facts: Vec<_> = entries.map(|it| (it.peer, it.stamp.at, it.fact)).collect();
        facts.sort_by_key(|(peer, ..)| *peer);
        if matches!(variation, Variation::Chunk(_)) {
            let is_healthy = |fact| matches!(fact, Fact::Verdict(Health::Healthy, _));
            facts.dedup_by(|next, last| {
                next.0 == last.0 && is_healthy(next.2) && is_healthy(last.2)
            });
        }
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

/// Whether `first` is a stream's verdict on the bytes so far, which the rest of the same
/// instant's bytes replace. Part of an event is only life, and content may come just before the end.
fn is_superseded(first: &Entry, entries: &[Entry]) -> bool {
    let instant = entries[entries.partition_point(|it| it.stamp.at < first.stamp.at)..].iter();
    let instant = instant.take_while(|it| it.stamp.at == first.stamp.at);
    instant.filter(|it| it.peer == first.peer).any(|other| {
        matches!(
            (first.fact, other.fact),
            (Fact::Verdict(Health::Busy, _), Fact::Heard(Deed::Progress))
                | (Fact::Verdict(Health::Busy | Health::Healthy, _), Fact::Heard(Deed::Result))
        )
    })
}
