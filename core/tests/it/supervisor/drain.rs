//! Draining stops all peers under one deadline.

use super::world::*;

#[test]
fn with_time_to_spare_each_ladder_keeps_its_pace() {
    let mut world = World::new();
    let (worker, command) = (world.add_ready(PeerKind::worker()), world.add(PeerKind::command()));
    world.drain(60.0);
    world.run_until(100.0);
    assert_eq!(world.steps(worker)[..3], [(0.0, Cancel), (5.0, Terminate), (10.0, Kill)]);
    assert_eq!(world.steps(command)[..2], [(0.0, Terminate), (5.0, Kill)]);
    assert_eq!(world.ended(command), Some((8.01, Cause::Cancelled)));
    assert!(world.supervisor.is_empty());
}

#[test]
fn a_short_drain_terminates_by_half_time_and_kills_by_its_end() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.run_until(10.0);
    world.drain(4.0);
    world.run_until(100.0);
    let steps = [(10.0, Cancel), (12.0, Terminate), (14.0, Kill), (17.01, GiveUp)];
    assert_eq!(world.steps(peer), steps);
}

#[test]
fn a_later_drain_can_only_shorten_it() {
    for (first, second) in [(4.0, 60.0), (60.0, 4.0)] {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        world.drain(first);
        world.drain(second);
        world.run_until(5.0);
        assert_eq!(world.steps(peer), [(0.0, Cancel), (2.0, Terminate), (4.0, Kill)]);
    }
}

#[test]
fn it_hurries_a_ladder_that_is_under_way_and_leaves_its_cause() {
    let mut world = World::with(round().dump_wait(secs(60.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.run_until(31.0);
    world.drain(2.0);
    world.run_until(100.0);
    let steps = [(30.01, Dump), (32.0, Cancel), (32.0, Terminate), (33.0, Kill), (36.01, GiveUp)];
    assert_eq!(world.steps(peer), steps);
    assert_eq!(world.outcome(peer).cause, Cause::Stuck);
}

#[test]
fn its_deadline_runs_while_the_supervisor_is_away() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.drain(10.0);
    world.jump_to(20.0);
    world.run_until(20.0);
    assert_eq!(world.steps(peer), [(0.0, Terminate), (20.0, Kill)]);
}

#[test]
fn new_peers_are_refused() {
    let mut world = World::new();
    assert!(!world.supervisor.is_draining());
    world.drain(1.0);
    assert!(world.supervisor.is_draining());
    let refusal = world.supervisor.add(Time::ZERO, &Policy::default(), PeerKind::command());
    assert_eq!(refusal, Err(unwedge_core::AddError::Draining));
    assert_eq!(world.supervisor.poll_command(), None);
}

#[test]
fn a_first_stop_during_a_drain_keeps_the_grace_and_a_second_kills() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.drain(60.0);
    world.tell_at(1.0, peer, Input::Stop);
    world.run_until(2.0);
    assert_eq!(world.steps(peer), [(0.0, Terminate)]);
    world.tell(peer, Input::Stop);
    assert_eq!(world.steps(peer), [(0.0, Terminate), (2.0, Kill)]);
}

#[test]
fn a_stop_before_a_drain_is_still_the_first_of_two() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::Stop);
    world.drain(60.0);
    world.tell_at(1.0, peer, Input::Stop);
    assert_eq!(world.steps(peer), [(0.0, Terminate), (1.0, Kill)]);
}

#[test]
fn a_later_drain_neither_adds_a_stop_request_nor_forgets_one() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.drain(60.0);
    world.drain(60.0);
    world.tell_at(1.0, peer, Input::Stop);
    world.drain(60.0);
    world.tell_at(2.0, peer, Input::Stop);
    assert_eq!(world.steps(peer), [(0.0, Terminate), (2.0, Kill)]);
}
