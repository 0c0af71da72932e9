//! A runtime that shuts down takes its peers with it. async-std's never does.

use std::sync::Arc;

use super::Stubborn;
use crate::harness::*;

fn assert_removed((peer, child): (Peer, Stubborn)) {
    assert!(child.is_gone());
    assert_eq!(blocking::block_on(peer.wait()).exit(), Some(Exit::Signal(libc::SIGKILL)));
}

fn on_tokio(name: &str) {
    let mut started = None;
    unwedge_tokio::Tokio::run(name, async {
        started = Some(Stubborn::start(&unwedge_tokio::Supervisor::new().unwrap(), PATIENCE).await);
    });
    assert_removed(started.unwrap());
}

fn on_smol() {
    let executor = Arc::new(smol::Executor::new());
    let supervisor = unwedge_smol::Builder::new((&executor).into()).build().unwrap();
    let started = smol::block_on(executor.run(Stubborn::start(&supervisor, PATIENCE)));
    drop(executor);
    assert_removed(started);
    assert!(matches!(supervisor.spawn(command("hang", patient())), Err(Error::Stopped)));
}

#[test]
fn peers_are_killed_and_reaped() {
    apart(concat!(module_path!(), "::peers_are_killed_and_reaped"), &RUNTIMES[..3], |name| {
        blocking::block_on(without_leaks(async {
            if name == "smol" { on_smol() } else { on_tokio(name) }
        }));
    });
}
