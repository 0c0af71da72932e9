//! What becomes of a tree under a keeper, and when the keeper or its owner dies.

use std::time::Duration;

use unwedge_driver::Signal;

use super::{FaultRates, System};
use crate::{Containment, Exit, Peer, Policy, Script, World};

const SECOND: Duration = Duration::from_secs(1);

/// A child that has started a daemon, which has lost its parent. Both ignore SIGTERM.
fn child_and_daemon(system: System) -> (World, Peer) {
    let mut world = World::on(system, FaultRates::default(), Policy::default());
    let daemon = |parent: Script| parent.fork(|it| it.escape().ignore_terminate()).exit(0);
    let mut script = Script::command().ignore_terminate().fork(daemon);
    script.setup.keeper = true;
    let peer = world.add(script);
    world.run_for(SECOND);
    assert_eq!(world.processes(peer).len(), 2);
    (world, peer)
}

/// How many processes are left a minute later, and what the outcome says.
fn ending(mut world: World, peer: Peer) -> (usize, Option<Containment>, Option<Exit>) {
    world.run_for(60 * SECOND);
    world.check().unwrap();
    let outcome = world.outcome(peer).unwrap();
    (world.processes(peer).len(), outcome.containment(), outcome.exit())
}

const KILLED: Option<Exit> = Some(Exit::Signal(Signal::KILL.number()));

#[test]
fn a_daemon_is_removed_even_by_a_keeper_that_was_stopped() {
    let (mut world, peer) = child_and_daemon(System::LINUX);
    world.machine().stop_keeper(0);
    world.stop(peer);
    assert_eq!(ending(world, peer), (0, Some(Containment::Tree), KILLED));
}

#[test]
fn a_daemon_outlives_its_keeper_unless_the_supervisor_is_a_subreaper() {
    for (subreaper, left, containment) in
        [(false, 1, Containment::Traced), (true, 0, Containment::Tree)]
    {
        let (world, peer) = child_and_daemon(System { subreaper, ..System::LINUX });
        world.machine().kill_keeper(0);
        assert_eq!(ending(world, peer), (left, Some(containment), KILLED));
    }
}

#[test]
fn a_dead_keepers_tree_is_not_taken_for_empty_while_it_cannot_be_read() {
    let system = System { subreaper: true, ..System::LINUX };
    let mut world = World::on(system, FaultRates::default(), Policy::default());
    let mut script = Script::command().fork(Script::escape);
    script.setup.keeper = true;
    world.machine().fault_rates.failing = 100;
    let peer = world.add(script);
    world.run_for(SECOND);
    world.machine().kill_keeper(0);
    world.run_for(SECOND / 10);
    world.machine().fault_rates.failing = 0;
    assert_eq!(ending(world, peer).0, 0);
}

#[test]
fn a_tree_whose_supervisor_is_killed_has_its_grace_and_no_more() {
    for leaks_links in [false, true] {
        let (mut world, peer) = child_and_daemon(System { leaks_links, ..System::LINUX });
        world.kill_supervisor();
        world.run_for(5 * SECOND - Duration::from_nanos(1));
        assert_eq!(world.processes(peer).len(), 2);
        world.run_for(Duration::from_nanos(1));
        assert_eq!(world.processes(peer).len(), 0);
        world.check().unwrap();
    }
}
