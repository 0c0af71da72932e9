//! A peer that we hold up is not to blame, and its output is not dropped.

use super::world::*;

#[test]
fn a_slow_reader_does_not_make_the_child_stuck() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, Input::Blocked);
    world.tell_at(500.0, peer, Input::Resume);
    world.tell_at(1001.0, peer, Input::Unblocked);
    world.run_until(1100.0);
    assert_eq!(world.stuck(peer), Some((1030.01, Limit::ProgressTimeout)));
}

#[test]
fn the_consumer_timeout_gives_a_stalled_reader_its_own_cause() {
    let mut world = World::with(round().consumer_timeout(secs(20.0)));
    let peer = world.add_ready(PeerKind::worker());
    world.repeat(peer, Input::Blocked, 15.0, 60.0);
    world.tell_at(81.0, peer, EXIT);
    world.run_until(100.0);
    assert_eq!(world.verdicts(peer)[2..], []);
    assert_eq!(world.steps(peer), [(80.01, Cancel)]);
    assert_eq!(world.ended(peer), Some((81.01, Cause::ConsumerStalled)));
    assert_eq!(world.outcome(peer).verdict.limit, Some(Limit::ConsumerTimeout));
    assert!(world.outcome(peer).output_lost);
}

#[test]
fn the_consumer_timeout_costs_no_wake_ups_while_the_consumer_keeps_up() {
    let mut world = World::with(Policy::builder().service().consumer_timeout(secs(1.0)));
    world.add(PeerKind::command());
    assert_eq!(world.supervisor.poll_timeout(), None);
}

/// A command that exited at 2 s, while its consumer had been behind since 1 s.
fn exited_with_output_pending(policy: PolicyBuilder) -> (World, PeerId) {
    let mut world = World::with(policy);
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, Input::Blocked);
    world.tell_at(2.0, peer, EXIT);
    (world, peer)
}

#[test]
fn the_outcome_waits_until_the_last_output_is_taken() {
    let (mut world, peer) = exited_with_output_pending(round());
    world.run_until(5000.0);
    assert_eq!(world.supervisor.poll_timeout(), None, "waiting costs nothing");
    world.tell(peer, Input::Unblocked);
    assert_eq!(world.ended(peer), Some((5000.0, Cause::Exited)));
    assert!(!world.outcome(peer).output_lost);
}

#[test]
fn the_consumer_timeout_or_the_deadline_ends_that_wait() {
    for (policy, end, limit) in [
        (round().consumer_timeout(secs(20.0)), 21.01, Some(Limit::ConsumerTimeout)),
        (round().deadline(secs(50.0)), 50.01, None),
        (round().deadline(secs(3.0)), 5.01, None),
        (round().deadline(secs(2.5)).kill_wait(secs(0.0)), 3.01, None),
    ] {
        let (mut world, peer) = exited_with_output_pending(policy);
        world.run_until(100.0);
        assert_eq!(world.ended(peer), Some((end, Cause::ConsumerStalled)));
        let outcome = world.outcome(peer);
        assert_eq!((outcome.verdict.limit, outcome.output_lost), (limit, true));
        assert_eq!(outcome.last_step, None);
    }
}

#[test]
fn the_deadline_of_its_work_ends_that_wait_too() {
    let mut world = World::with(round().on_demand(true).kill_wait(secs(3.0)));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::WorkOwed(Some(secs(10.0))));
    world.tell_at(1.0, peer, Input::Blocked);
    world.tell_at(11.0, peer, EXIT);
    world.tell_at(12.0, peer, Input::NoWorkOwed);
    world.run_until(100.0);
    assert_eq!(world.ended(peer), Some((14.01, Cause::Deadline)));
    assert!(world.outcome(peer).output_lost);
}

#[test]
fn the_deadline_of_its_work_ends_that_wait_after_an_earlier_exit() {
    let mut world = World::with(round().on_demand(true).kill_wait(secs(3.0)));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::WorkOwed(Some(secs(10.0))));
    world.tell_at(1.0, peer, Input::Blocked);
    world.tell_at(2.0, peer, EXIT);
    world.run_until(100.0);
    assert_eq!(world.ended(peer), Some((10.01, Cause::ConsumerStalled)));
}

#[test]
fn after_a_stop_request_the_consumer_must_keep_taking_some() {
    let (mut world, peer) = exited_with_output_pending(round());
    world.tell(peer, Input::Stop);
    world.repeat(peer, Input::Blocked, 2.0, 20.0);
    world.run_until(100.0);
    assert_eq!(world.ended(peer), Some((23.01, Cause::ConsumerStalled)));
}

#[test]
fn a_result_at_the_back_of_a_channel_that_we_hold_up_is_not_lost() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(1.0, peer, Input::Blocked);
    world.tell_at(2.0, peer, EXIT);
    world.run_until(60.0);
    world.leave_unread(peer, RESULT);
    world.tell(peer, Input::Unblocked);
    world.run_until(61.0);
    assert_eq!(world.ended(peer), Some((60.0, Cause::Exited)));
    assert_eq!(world.outcome(peer).ending, Some(Ending::Completed));
}
