//! The deadline needs no cooperation, and nothing extends it.

use super::world::*;

#[test]
fn nothing_that_a_peer_or_its_caller_does_moves_it() {
    let long = secs(1000.0);
    let inputs = [Input::Progress, Input::Idle, Input::Wait(long), Input::Extend(long)];
    for input in inputs.into_iter().chain([Input::Pause, Input::Blocked]) {
        let mut world = World::with(round().deadline(secs(50.0)));
        world.run_until(10.0);
        let peer = world.add_responsive(PeerKind::worker());
        world.repeat(peer, input, 1.0, 66.0);
        assert_eq!(world.verdicts(peer).last(), Some(&(60.0, DeadlineExceeded)), "{input:?}");
        assert_eq!(world.steps(peer), [(60.0, Cancel), (65.0, Terminate)], "{input:?}");
    }
}

#[test]
fn a_clean_exit_after_it_does_not_change_the_cause() {
    let mut world = World::with(round().deadline(secs(5.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(6.0, peer, RESULT);
    world.tell(peer, EXIT);
    assert_eq!(world.ended(peer), Some((6.0, Cause::Deadline)));
    let outcome = world.outcome(peer);
    assert_eq!(outcome.verdict.health, DeadlineExceeded);
    assert_eq!(outcome.verdict.limit, Some(Limit::Deadline));
    assert_eq!((outcome.ending, outcome.exit), (Some(Ending::Completed), Some(Exit::Code(0))));
}

#[test]
fn at_one_instant_it_outranks_stuck() {
    let mut world = World::with(round().deadline(secs(30.0)));
    let peer = world.add(PeerKind::command());
    world.run_until(31.0);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (30.0, DeadlineExceeded)]);
}

#[test]
fn at_one_instant_dead_outranks_it() {
    let mut world = World::with(round().deadline(secs(5.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.leave_unread(peer, Input::Eof);
    world.tell_at(6.0, peer, EXIT);
    assert_eq!(world.verdicts(peer)[2..], [(5.0, Dead)]);
    assert_eq!(world.steps(peer), [(5.01, Terminate)]);
    assert_eq!(world.ended(peer), Some((6.0, Cause::Dead)));
}

#[test]
fn it_cuts_short_the_time_to_go_after_a_result() {
    let mut world = World::with(round().deadline(secs(5.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(4.0, peer, RESULT);
    world.tell_at(6.0, peer, EXIT);
    assert_eq!(world.steps(peer), [(5.01, Terminate)]);
    assert_eq!(world.ended(peer), Some((6.0, Cause::Completed)));
    assert_eq!(world.outcome(peer).verdict.limit, Some(Limit::Deadline));
}
