//! The result, EOF and exit arrive in any order, and the result is never lost.

use super::world::*;

#[test]
fn every_order_gives_the_same_outcome() {
    let (result, eof, exit) = (Input::End(Ending::Failed), Input::Eof, EXIT);
    for order in
        [[result, eof, exit], [result, exit, eof], [eof, result, exit], [exit, result, eof]]
    {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        order
            .into_iter()
            .zip([1.0, 1.001, 1.002])
            .for_each(|(input, at)| world.tell_at(at, peer, input));
        let outcome = world.outcome(peer);
        assert_eq!((outcome.cause, outcome.ending), (Cause::Exited, Some(Ending::Failed)));
        assert_eq!((outcome.exit, outcome.last_step), (Some(Exit::Code(0)), None));
        assert_eq!(outcome.verdict.health, Healthy, "{order:?}");
    }
}

#[test]
fn eof_and_exit_together_prove_that_no_result_is_coming() {
    for order in [[Input::Eof, EXIT], [EXIT, Input::Eof]] {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        for input in order.into_iter().chain([RESULT]) {
            world.tell(peer, input);
        }
        assert_eq!(world.ended(peer), Some((0.0, Cause::Exited)));
        assert_eq!(world.outcome(peer).ending, None);
    }
}

#[test]
fn a_result_that_is_still_unread_at_the_exit_is_looked_for() {
    for kind in [PeerKind::worker(), PeerKind::streaming_command()] {
        let mut world = World::new();
        let peer = world.add_ready(kind);
        world.leave_unread(peer, RESULT);
        world.tell_at(1.0, peer, EXIT);
        world.run_until(2.0);
        assert_eq!(world.ended(peer), Some((1.0, Cause::Exited)));
        assert_eq!(world.outcome(peer).ending, Some(Ending::Completed));
    }
}

#[test]
fn a_result_written_between_a_look_and_the_exit_that_it_found_is_not_lost() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell(peer, Input::Stop);
    world.leave_unread(peer, EXIT);
    world.tell_at(5.005, peer, RESULT);
    assert_eq!(world.looks(peer), [5.0, 5.0]);
    assert_eq!(world.outcome(peer).ending, Some(Ending::Completed));
}

#[test]
fn a_channel_that_something_else_holds_open_is_abandoned() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(1.0, peer, EXIT);
    world.tell_at(1.005, peer, Input::Gone);
    world.tell(peer, Input::Stop);
    world.run_until(2.0);
    assert_eq!(world.verdicts(peer)[2..], []);
    assert_eq!(world.ended(peer), Some((1.01, Cause::Exited)));
}

#[test]
fn the_first_result_stands_and_counts_as_progress() {
    let mut world = World::with(round());
    let peer = world.add_responsive(PeerKind::worker());
    world.tell_at(40.0, peer, RESULT);
    world.tell_at(41.0, peer, Input::End(Ending::Failed));
    world.tell(peer, EXIT);
    assert_eq!(world.verdicts(peer)[2..], [(30.0, Busy), (40.0, Healthy)]);
    assert_eq!(world.outcome(peer).ending, Some(Ending::Completed));
    assert_eq!(seconds(world.outcome(peer).verdict.evidence.since_progress), 1.0);
}

#[test]
fn a_peer_that_lingers_after_its_result_is_removed_as_completed() {
    for (kind, gone) in [(PeerKind::worker(), EXIT), (PeerKind::socket(), Input::Gone)] {
        let mut world = World::new();
        let peer = world.add_ready(kind);
        world.tell_at(1.0, peer, RESULT);
        world.repeat(peer, Input::Progress, 1.0, 7.0);
        world.tell(peer, gone);
        assert_eq!(world.steps(peer), [(6.01, Terminate)]);
        assert_eq!(world.ended(peer), Some((7.0, Cause::Completed)));
        assert_eq!(world.outcome(peer).verdict.limit, Some(Limit::CancelGrace));
    }
}

#[test]
fn what_follows_a_result_cannot_spoil_it() {
    for input in [Input::Stop, Input::ProtocolError, Input::Eof] {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        world.tell(peer, RESULT);
        world.tell_at(1.0, peer, input);
        world.tell_at(7.0, peer, EXIT);
        assert_eq!(world.ended(peer), Some((7.0, Cause::Completed)), "{input:?}");
    }
}

#[test]
fn a_closed_channel_is_dead_but_an_exit_within_the_cancel_grace_is_an_exit() {
    for (exit_at, steps, cause) in
        [(6.0, &[][..], Cause::Exited), (7.0, &[(6.01, Terminate)], Cause::Dead)]
    {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::worker());
        world.tell_at(1.0, peer, Input::Eof);
        world.tell_at(2.0, peer, Input::ProtocolError);
        world.tell_at(exit_at, peer, EXIT);
        assert_eq!(world.verdicts(peer)[2..], [(1.0, Dead)]);
        assert_eq!(world.steps(peer), steps);
        assert_eq!(world.ended(peer), Some((exit_at, cause)));
    }
}

#[test]
fn a_closed_channel_cannot_carry_a_cancel() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell(peer, Input::Eof);
    world.tell_at(1.0, peer, Input::Stop);
    assert_eq!(world.steps(peer), [(1.0, Terminate)]);
}

#[test]
fn a_protocol_error_removes_that_peer_at_once_and_no_other() {
    for kind in [PeerKind::worker(), PeerKind::socket(), PeerKind::streaming_command()] {
        let mut world = World::new();
        let (bad, good) = (world.add_ready(kind), world.add_ready(kind));
        world.tell_at(1.0, bad, Input::ProtocolError);
        world.tell_at(2.0, bad, EXIT);
        world.tell(bad, Input::Gone);
        assert_eq!(world.steps(bad), [(1.0, Terminate)]);
        assert_eq!(world.ended(bad), Some((2.0, Cause::ProtocolError)));
        assert_eq!(world.supervisor.health(good), Some(Healthy));
    }
}

#[test]
fn a_socket_is_completed_if_its_result_came_before_its_end_and_dead_if_not() {
    for (inputs, health, cause, last_step) in [
        (&[RESULT, Input::Eof][..], Healthy, Cause::Completed, None),
        (&[RESULT, Input::Gone], Healthy, Cause::Completed, None),
        (&[Input::Gone], Dead, Cause::Dead, None),
        (&[Input::Eof, Input::Gone], Dead, Cause::Dead, Some(Terminate)),
    ] {
        let mut world = World::new();
        let peer = world.add_ready(PeerKind::socket());
        world.tell_all(peer, inputs);
        let outcome = world.outcome(peer);
        assert_eq!((outcome.verdict.health, outcome.cause), (health, cause));
        assert_eq!(outcome.last_step, last_step);
    }
}
