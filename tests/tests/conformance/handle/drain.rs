//! Stopping every peer under one deadline.

use std::time::Instant;

use super::Stubborn;
use crate::harness::*;

async fn a_drain_hurries_every_ladder_and_admits_nobody<R: Host>() {
    let supervisor = supervisor::<R>();
    let (peer, child) = Stubborn::start(&supervisor, PATIENCE).await;
    let (connection, _raw) = Raw::attach(&supervisor, patient(), HELLO);
    let (start, drained) = (Instant::now(), supervisor.drain(LIMIT));
    assert!(matches!(supervisor.spawn(command("hang", patient())), Err(Error::Draining)));
    drained.await;

    assert!((LIMIT..PATIENCE / 2).contains(&start.elapsed()) && child.is_gone());
    assert_eq!(peer.outcome().unwrap().last_step(), Some(Step::Kill));
    assert_eq!(connection.outcome().unwrap().last_step(), Some(Step::Terminate));
}

everywhere!(a_drain_hurries_every_ladder_and_admits_nobody);
