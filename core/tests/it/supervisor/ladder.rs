//! Cancel, Terminate, Kill and giving up: each step gets its wait.

use super::world::*;

fn steps_after_a_stop(policy: PolicyBuilder, kind: PeerKind) -> Vec<(f64, Step)> {
    let mut world = World::with(policy);
    let peer = world.add_ready(kind);
    world.tell(peer, Input::Stop);
    world.run_until(100.0);
    assert_eq!(world.outcome(peer).cause, Cause::Cancelled);
    world.steps(peer)
}

#[test]
fn a_peer_that_cannot_be_killed_is_given_up_on() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(1.0, peer, Input::Stop);
    world.run_until(100.0);
    assert_eq!(world.steps(peer), [(1.0, Cancel), (6.0, Terminate), (11.0, Kill), (14.01, GiveUp)]);
    assert_eq!(world.ended(peer), Some((14.01, Cause::Cancelled)));
    assert_eq!((world.outcome(peer).last_step, world.outcome(peer).exit), (Some(GiveUp), None));
}

#[test]
fn each_wait_is_a_setting_and_may_be_zero() {
    let waits = |cancel, grace, kill| {
        let policy = round().cancel_grace(secs(cancel)).grace(secs(grace)).kill_wait(secs(kill));
        steps_after_a_stop(policy, PeerKind::worker())
    };
    assert_eq!(
        waits(1.0, 2.0, 4.0),
        [(0.0, Cancel), (1.0, Terminate), (3.0, Kill), (7.01, GiveUp)]
    );
    assert_eq!(
        waits(0.0, 0.0, 0.0),
        [(0.0, Cancel), (0.0, Terminate), (0.0, Kill), (0.01, GiveUp)]
    );
}

#[test]
fn it_opens_with_the_gentlest_step_that_the_peer_and_the_policy_allow() {
    for (policy, kind, first) in [
        (round(), PeerKind::socket(), Cancel),
        (round(), PeerKind::command(), Terminate),
        (round(), PeerKind::stream(), Terminate),
        (round(), PeerKind::command().cancellable(true), Cancel),
        (round(), PeerKind::worker().cancellable(false), Terminate),
        (round().first_step(Dump), PeerKind::worker(), Cancel),
        (round().dump_wait(secs(1.0)), PeerKind::worker(), Cancel),
        (round().first_step(Terminate), PeerKind::worker(), Terminate),
        (round().first_step(Kill), PeerKind::worker(), Kill),
        (round().first_step(GiveUp), PeerKind::worker(), Kill),
    ] {
        assert_eq!(steps_after_a_stop(policy, kind)[0], (0.0, first));
    }
}

#[test]
fn a_second_stop_request_or_a_kill_jumps_to_kill() {
    for (inputs, steps) in [
        (&[Input::Stop, Input::Stop, Input::Stop][..], &[(0.0, Cancel), (0.0, Kill)][..]),
        (&[Input::Kill, Input::Stop, Input::Kill], &[(0.0, Kill)]),
    ] {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        world.tell_all(peer, inputs);
        assert_eq!(world.steps(peer), steps);
    }
}

#[test]
fn a_first_stop_request_changes_neither_the_pace_nor_the_cause_of_a_ladder() {
    let mut world = World::with(round().dump_wait(secs(2.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(31.0, peer, Input::Stop);
    world.tell_at(33.0, peer, Input::Stop);
    world.run_until(100.0);
    assert_eq!(world.steps(peer), [(30.01, Dump), (32.01, Cancel), (33.0, Kill), (36.01, GiveUp)]);
    assert_eq!(world.ended(peer), Some((36.01, Cause::Stuck)));
}

#[test]
fn a_peer_that_wakes_on_the_ladder_is_removed_all_the_same() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    assert_eq!(world.supervisor.cause(peer), None);
    world.run_until(31.0);
    world.repeat(peer, Input::Output, 1.0, 36.0);
    assert_eq!(world.supervisor.cause(peer), Some(Cause::Stuck));
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (30.01, Stuck)]);
    assert_eq!(world.steps(peer), [(30.01, Terminate), (35.01, Kill)]);
}

#[test]
fn a_dump_ends_when_its_hook_does() {
    let mut world = World::with(round().dump_wait(secs(20.0)));
    let peer = world.add_ready(PeerKind::worker());
    for at in [1.0, 31.0, 32.0] {
        world.tell_at(at, peer, Input::Dumped);
    }
    world.run_until(36.0);
    assert_eq!(world.steps(peer), [(30.01, Dump), (31.0, Cancel), (36.0, Terminate)]);
}

#[test]
fn a_dump_keeps_its_wait_when_it_kills_the_leader() {
    let mut world = World::with(round().dump_wait(secs(20.0)));
    let peer = world.add_ready(PeerKind::worker());
    let exit = unwedge_core::Exit::Signal(3);
    world.tell_at(31.0, peer, Input::Exited { exit, leftovers: true });
    world.run_until(51.0);
    assert_eq!(world.steps(peer), [(30.01, Dump), (50.01, Terminate)]);
}

#[test]
fn a_worker_that_closes_its_channel_on_cancel_keeps_its_grace() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell(peer, Input::Stop);
    world.tell_at(1.0, peer, Input::End(Ending::Cancelled));
    world.tell(peer, Input::Eof);
    world.tell_at(4.0, peer, EXIT);
    assert_eq!(world.steps(peer), [(0.0, Cancel)]);
    assert_eq!(world.ended(peer), Some((4.0, Cause::Cancelled)));
    assert_eq!(world.outcome(peer).ending, Some(Ending::Cancelled));
}

#[test]
fn a_socket_that_is_being_closed_ends_when_the_adapter_says_so() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::socket());
    world.tell(peer, Input::Stop);
    world.tell_at(6.0, peer, RESULT);
    world.tell(peer, Input::Eof);
    world.tell(peer, EXIT);
    world.tell_at(7.0, peer, Input::Gone);
    assert_eq!(world.ended(peer), Some((7.0, Cause::Cancelled)));
    assert_eq!(world.outcome(peer).exit, None, "a socket has no process");
}
