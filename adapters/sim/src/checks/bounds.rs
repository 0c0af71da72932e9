//! The loop never spins, and what it holds for a peer stays bounded.

use unwedge_driver::Event;

use super::{Case, Finding, ensure, is_action};
use crate::history::Fact;
use crate::machine::{CAPACITY, reads_to_empty};
use crate::world::MAX_FRAME;

/// What may wait for the caller, and what may wait to be sent, before either side is held up.
const QUEUE: usize = 256 * 1024;
/// How much larger than the bytes of a read its events can be.
const INFLATION: usize = 16;

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    if let Some(entry) = case.machine.history.iter().find(|entry| entry.fact == Fact::Spun) {
        return Err(Finding(entry.stamp, "the loop was spinning".into()));
    }
    // A queue can overshoot by one read or one frame, and by all that a child leaves in its pipes.
    // Each read is an event, which has a size of its own.
    let pipeful = CAPACITY + reads_to_empty(case.machine.system.chunk) * size_of::<Event>();
    let mut bound = QUEUE + 3 * pipeful;
    if case.peer_state.script.form.has_channel() {
        let frame = MAX_FRAME as usize;
        bound += 2 * INFLATION * CAPACITY + frame + case.caller.sent.min(QUEUE + frame);
    }
    // What is read just before a step or the outcome is not checked against the queue, and a
    // writer can fill its pipe again while the loop is frozen.
    let acts = |place: usize| is_action(case.entries[place].fact);
    if (0..case.entries.len()).any(|place| acts(place) && case.frozen_at(place)) {
        bound += pipeful;
    }
    let most = case.caller.most_buffered;
    ensure!(most <= bound, case.now, "{most} bytes were held for it, and the bound is {bound}");
    Ok(())
}
