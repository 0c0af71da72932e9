//! What became of a peer.

use unwedge_driver::{Event, Health, Outcome, Peer, Step};

use super::{is_reaped, until};

/// A peer's events, sorted by kind, and its outcome.
#[derive(Debug)]
pub struct Story {
    pub healths: Vec<Health>,
    pub steps: Vec<Step>,
    pub stdout: Vec<u8>,
    pub others: Vec<Event>,
    pub outcome: Outcome,
}

/// Takes all of a peer's events.
pub async fn follow(peer: &Peer) -> Story {
    let (mut healths, mut steps, mut stdout, mut others) = (vec![], vec![], vec![], vec![]);
    let mut events = peer.events();
    while let Some(event) = events.next().await {
        match event {
            Event::Verdict { verdict, .. } => healths.push(verdict.health),
            Event::Step { step, .. } => steps.push(step),
            Event::Stdout(bytes) => stdout.extend_from_slice(&bytes),
            other => others.push(other),
        }
    }
    Story { healths, steps, stdout, others, outcome: ended(peer).await }
}

/// A peer's outcome, by which time nothing may be left of it.
pub async fn ended(peer: &Peer) -> Outcome {
    let outcome = peer.wait().await;
    assert!(peer.pid().is_none_or(is_reaped), "it is still there after {outcome:?}");
    assert!(outcome.survivors().is_empty(), "{outcome:?}");
    outcome
}

pub async fn until_health(peer: &Peer, health: Health) {
    until(&format!("it is {health}"), || peer.health() == health).await;
}
