//! An observe-only policy reports, and does not act.

use super::world::*;

fn observing() -> PolicyBuilder {
    round().observe_only(true)
}

#[test]
fn a_stuck_peer_is_reported_once_and_can_recover() {
    let mut world = World::with(observing());
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(100.0, peer, Input::Pong(1));
    world.tell_at(200.0, peer, Input::Progress);
    world.tell_at(201.0, peer, Input::Eof);
    world.tell_at(500.0, peer, EXIT_WITH_LEFTOVERS);
    assert_eq!(
        world.verdicts(peer)[2..],
        [(30.01, Stuck), (100.0, Busy), (109.01, Stuck), (200.0, Healthy), (201.0, Dead)]
    );
    assert_eq!(world.looks(peer), [30.0, 109.0]);
    assert_eq!(world.steps(peer), []);
    assert_eq!(world.ended(peer), Some((500.0, Cause::Exited)));
}

#[test]
fn a_deadline_is_reported_once_even_to_a_stuck_peer_and_is_final() {
    let mut world = World::with(observing().deadline(secs(50.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(60.0, peer, Input::Progress);
    world.tell_at(200.0, peer, RESULT);
    world.tell_at(300.0, peer, EXIT);
    assert_eq!(world.verdicts(peer)[2..], [(30.01, Stuck), (50.0, DeadlineExceeded)]);
    assert_eq!(world.steps(peer), []);
    assert_eq!(world.ended(peer), Some((300.0, Cause::Exited)));
}

#[test]
fn a_peer_that_lingers_is_left_alone_and_costs_nothing() {
    for input in [RESULT, Input::Eof, Input::ProtocolError] {
        let mut world = World::with(observing());
        let peer = world.add_ready(PeerKind::worker());
        world.tell(peer, input);
        world.run_until(1000.0);
        assert_eq!(world.steps(peer), []);
        assert_eq!(world.supervisor.poll_timeout(), None);
    }
}

#[test]
fn a_broken_socket_ends_with_no_step() {
    for (input, cause) in [(Input::Eof, Cause::Dead), (Input::ProtocolError, Cause::ProtocolError)]
    {
        let mut world = World::with(observing());
        let peer = world.add_ready(PeerKind::socket());
        world.tell(peer, input);
        assert_eq!((world.ended(peer), world.steps(peer)), (Some((0.0, cause)), vec![]));
    }
}

#[test]
fn no_output_is_dropped() {
    let mut world = World::with(observing().consumer_timeout(secs(5.0)).deadline(secs(50.0)));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::Blocked);
    world.tell_at(20.0, peer, EXIT);
    world.tell_at(100.0, peer, Input::Unblocked);
    assert_eq!(world.looks(peer), NEVER);
    assert_eq!(world.ended(peer), Some((100.0, Cause::Exited)));
}

#[test]
fn the_callers_own_stop_request_still_acts() {
    let mut world = World::with(observing());
    let peer = world.add_ready(PeerKind::socket());
    world.tell(peer, Input::Stop);
    world.tell_at(1.0, peer, Input::Eof);
    world.run_until(6.0);
    assert_eq!(world.steps(peer), [(0.0, Cancel), (1.0, Terminate), (6.0, Kill)]);
}
