//! Time for which the supervisor was away counts toward deadlines, and nothing else.

use super::world::*;

/// With a 9 s limit the supervisor wakes every 2^30 ns, and counts half as much again of a gap.
const COUNTED: f64 = 1.610612736;

#[test]
fn both_are_stopped_for_longer_than_every_limit() {
    let mut world = World::with(round());
    let (starting, working) = (world.add(PeerKind::worker()), world.add(PeerKind::command()));
    world.tell_at(10.0, working, Input::Output);
    world.jump_to(10_010.0);
    world.run_until(10_011.0);
    assert_eq!(world.verdicts(starting), [(0.0, Starting)]);
    assert_eq!(world.verdicts(working), [(0.0, Healthy)]);

    world.run_until(10_100.0);
    assert_eq!(world.stuck(working), Some((10_038.399387264, Limit::ProgressTimeout)));
    assert_eq!(world.last_verdict(working).evidence.discounted, secs(10_000.0) - secs(COUNTED));
}

#[test]
fn a_reply_that_waited_while_the_executor_was_blocked_is_found() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.run_until(29.9);
    world.leave_unread(peer, Input::Pong(1));
    world.jump_to(90.0);
    world.run_until(91.0);
    assert_eq!(world.verdicts(peer)[2..], [(90.0, Busy)]);
}

#[test]
fn a_peer_added_after_an_absence_starts_from_zero() {
    let mut world = World::with(round());
    world.add(PeerKind::worker());
    world.jump_to(1000.0);
    let peer = world.add(PeerKind::command());
    world.tell_at(1001.0, peer, Input::Output);
    world.run_until(1100.0);
    assert_eq!(world.stuck(peer), Some((1031.01, Limit::ProgressTimeout)));
}

#[test]
fn the_deadline_runs_on() {
    let mut world = World::with(round().deadline(secs(60.0)));
    let peer = world.add(PeerKind::command());
    world.jump_to(500.0);
    world.run_until(500.0);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (500.0, DeadlineExceeded)]);
}

/// When the next step comes, if the supervisor is away for 100 s after these inputs.
fn next_step_after(policy: PolicyBuilder, kind: PeerKind, inputs: &[Input]) -> f64 {
    let mut world = World::with(policy);
    let peer = world.add(kind);
    world.tell_all(peer, inputs);
    world.jump_to(100.0);
    world.run_until(200.0);
    world.steps(peer).into_iter().find(|(at, _)| *at >= 100.0).unwrap().0
}

#[test]
fn no_wait_or_limit_is_spent_by_it() {
    let (nine, service) = (secs(9.0), Policy::builder().service());
    let (worker, notifier) = (PeerKind::worker(), PeerKind::notifying_command());
    for (policy, kind, inputs, confirmation) in [
        (service.clone().cancel_grace(nine), worker, &[Input::Stop][..], 0.0),
        (service.clone().grace(nine), notifier, &[Input::Stop], 0.0),
        (service.clone().kill_wait(nine), worker, &[Input::Kill], 0.01),
        (service.clone().cancel_grace(nine), worker, &[RESULT], 0.01),
        (service.clone().startup_timeout(nine), worker, &[], 0.01),
        (service.clone().watchdog(nine), notifier, &[Input::Ready], 0.01),
        (service.clone().consumer_timeout(nine), notifier, &[Input::Ready, Input::Blocked], 0.01),
    ] {
        let expected = secs(109.0) - secs(COUNTED) + secs(confirmation);
        assert_eq!(next_step_after(policy, kind, inputs), seconds(expected), "{inputs:?}");
    }
}

#[test]
fn nor_is_our_patience_with_a_consumer() {
    let mut world = World::with(Policy::builder().kill_wait(secs(9.0)));
    let peer = world.add(PeerKind::command());
    world.tell_all(peer, &[Input::Stop, Input::Blocked, EXIT]);
    world.jump_to(100.0);
    world.run_until(200.0);
    assert_eq!(world.ended(peer), Some((107.399387264, Cause::Cancelled)));
}

#[test]
fn a_supervisor_that_is_always_late_convicts_in_the_end() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    for hour in 1..=30 {
        world.jump_to(f64::from(hour) * 3600.0);
        world.wake();
    }
    // Nineteen gaps make up the progress timeout, and then it looks three times.
    assert_eq!(world.stuck(peer), Some((22.0 * 3600.0, Limit::ProgressTimeout)));
}

#[test]
fn it_sleeps_for_an_eighth_of_the_shortest_limit_in_force_at_most() {
    let next = |world: &World| world.supervisor.poll_timeout().map(Time::as_nanos);
    let mut world = World::new();
    let stream = world.add(PeerKind::stream());
    assert_eq!(next(&world), Some(1 << 35));
    let commands = [world.add(PeerKind::command()), world.add(PeerKind::command())];
    for command in commands {
        assert_eq!(next(&world), Some(1 << 30));
        world.tell(command, EXIT);
    }
    assert_eq!(next(&world), Some(1 << 35));
    world.tell(stream, RESULT);
    assert_eq!(next(&world), None);
}
