//! The heap that the core holds for each healthy peer.

use unwedge_core::{Input, PeerId, PeerKind, Policy, Supervisor, Time};

use crate::measure::Scale;
use crate::table::{Row, Table, Target};
use crate::{Result, heap};

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let peers = scale.of(1_000_000);
    let count = heap::Count::begin();
    let supervisor = healthy(peers, Time::ZERO, drop)?;
    table.add(Row {
        work: "Core memory a peer, 1M healthy peers",
        unit: "B",
        ours: count.growth() / supervisor.len() as f64,
        beside: Some(("one tokio `Sleep`", size_of::<tokio::time::Sleep>() as f64)),
        target: Target::AtMost(128.0),
    });
    Ok(())
}

/// A core with this many healthy workers on the default policy, each with its timer.
pub fn healthy(peers: usize, now: Time, mut added: impl FnMut(PeerId)) -> Result<Supervisor> {
    let (mut supervisor, policy) = (Supervisor::new(), Policy::default());
    for _ in 0..peers {
        let id = supervisor.add(now, &policy, PeerKind::worker())?;
        supervisor.handle(now, id, Input::Ready);
        while supervisor.poll_command().is_some() {}
        added(id);
    }
    Ok(supervisor)
}
