//! Once the faults have healed and the last drain has run its course, every peer has had its
//! outcome and the loop has ended, unless the supervisor was killed.

use super::Violation;
use crate::World;
use crate::history::Fact;

pub(crate) fn check(world: &World) -> Result<(), Violation> {
    if world.machine().owner_dead {
        return Ok(());
    }
    let history = &world.machine().history;
    let ended = |peer| {
        history.iter().any(|it| it.peer == Some(peer) && matches!(it.fact, Fact::Outcome(_)))
    };
    let message = match (0..world.callers.len()).find(|peer| !ended(*peer)) {
        Some(peer) => format!("peer {peer} never had its outcome"),
        None if history.iter().any(|entry| entry.fact == Fact::LoopEnded) => return Ok(()),
        None => "the loop outlived its last peer and its last handle".into(),
    };
    Err(Violation { check: "convergence", message })
}
