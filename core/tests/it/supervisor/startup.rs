//! A peer that announces itself must do so within the startup timeout.

use super::world::*;

#[test]
fn the_default_is_the_progress_timeout_or_two_minutes() {
    for (policy, kind, due) in [
        (Policy::builder(), PeerKind::worker(), 120.01),
        (Policy::builder(), PeerKind::notifying_command(), 120.01),
        (Policy::builder(), PeerKind::stream(), 300.01),
        (Policy::builder(), PeerKind::streaming_command(), 300.01),
        (Policy::builder().service(), PeerKind::socket(), 120.01),
        (round(), PeerKind::socket(), 30.01),
        (round().startup_timeout(secs(50.0)), PeerKind::socket(), 50.01),
    ] {
        let mut world = World::with(policy);
        let peer = world.add(kind);
        world.run_until(400.0);
        assert_eq!(world.verdicts(peer), [(0.0, Starting), (due, Stuck)]);
        assert_eq!(world.stuck(peer), Some((due, Limit::StartupTimeout)));
    }
}

#[test]
fn nothing_but_the_announcement_extends_it() {
    for input in [Input::Life, Input::Output, Input::Progress, Input::Idle, Input::Reloading] {
        let mut world = World::with(round());
        let peer = world.add(PeerKind::worker());
        world.use_each_second(peer, ONE_CORE);
        world.repeat(peer, input, 1.0, 31.0);
        assert_eq!(world.stuck(peer), Some((30.01, Limit::StartupTimeout)), "{input:?}");
        assert_eq!((world.pings(peer), world.samples(peer)), (vec![], vec![]));
    }
}

#[test]
fn the_first_announcement_is_progress_and_a_second_only_life() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::socket());
    world.tell_at(29.0, peer, Input::Ready);
    world.tell_at(55.0, peer, Input::Ready);
    world.run_until(100.0);
    let verdicts = [(0.0, Starting), (29.0, Healthy), (59.0, Busy), (64.01, Stuck)];
    assert_eq!(world.verdicts(peer), verdicts);
}

#[test]
fn a_worker_that_never_said_hello_is_not_asked_to_cancel() {
    let mut world = World::with(round());
    let (mute, stopped) = (world.add(PeerKind::worker()), world.add(PeerKind::worker()));
    world.tell_at(29.0, stopped, Input::Stop);
    world.run_until(31.0);
    assert_eq!(world.steps(mute), [(30.01, Terminate)]);
    assert_eq!(world.steps(stopped), [(29.0, Cancel)], "it may be about to");
}

#[test]
fn with_the_timeout_off_a_peer_may_start_for_ever() {
    let mut world = World::with(round().startup_timeout(None));
    let peer = world.add(PeerKind::worker());
    world.run_until(1e6);
    assert_eq!(world.verdicts(peer), [(0.0, Starting)]);
    assert_eq!(world.wakes, 0);
}
