//! A peer that owes progress only while its caller awaits work from it.

use super::world::*;

const OWED: Input = Input::WorkOwed(None);

fn on_demand() -> World {
    World::with(round().on_demand(true).busy_limit(secs(60.0)))
}

#[test]
fn a_plain_command_is_idle_and_unsampled_until_it_is_asked() {
    let mut world = on_demand();
    let peer = world.add(PeerKind::command());
    world.tell_at(5.0, peer, Input::Output);
    world.run_until(1000.0);
    assert_eq!(world.samples(peer), NEVER);
    world.tell(peer, OWED);
    world.run_until(1031.0);
    assert_eq!(world.verdicts(peer), [(0.0, Idle), (1000.0, Healthy), (1030.01, Stuck)]);
}

#[test]
fn only_the_caller_says_whether_it_is_idle() {
    let mut world = on_demand();
    let peer = world.add_responsive(PeerKind::worker());
    world.tell_all(peer, &[Input::Progress, Input::Work]);
    world.tell_at(100.0, peer, OWED);
    world.tell(peer, Input::Idle);
    world.run_until(200.0);
    let verdicts = [(0.0, Idle), (100.0, Healthy), (130.0, Busy), (160.01, Stuck)];
    assert_eq!(world.verdicts(peer)[1..], verdicts);
}

#[test]
fn more_work_does_not_excuse_its_being_stuck_on_the_first() {
    let mut world = on_demand();
    let peer = world.add(PeerKind::command());
    world.tell(peer, OWED);
    world.repeat(peer, OWED, 7.0, 31.0);
    assert_eq!(world.stuck(peer), Some((30.01, Limit::ProgressTimeout)));
}

#[test]
fn work_that_is_owed_from_before_its_hello_counts_from_the_hello() {
    let mut world = on_demand();
    let peer = world.add(PeerKind::socket());
    world.tell_at(1.0, peer, OWED);
    world.tell_at(20.0, peer, Input::Ready);
    world.run_until(51.0);
    assert_eq!(world.verdicts(peer), [(0.0, Starting), (20.0, Healthy), (50.01, Stuck)]);
}

#[test]
fn the_deadline_of_its_work_convicts_whatever_its_progress() {
    let mut world = on_demand();
    let peer = world.add(PeerKind::command());
    world.tell_at(100.0, peer, Input::WorkOwed(Some(secs(10.0))));
    world.repeat(peer, Input::Output, 1.0, 111.0);
    assert_eq!(world.verdicts(peer)[2..], [(110.01, DeadlineExceeded)]);
    world.tell(peer, EXIT);
    let outcome = world.outcome(peer);
    assert_eq!(
        (outcome.cause, outcome.verdict.limit),
        (Cause::Deadline, Some(Limit::WorkDeadline))
    );
}

#[test]
fn its_own_deadline_is_named_when_that_of_its_work_falls_at_the_same_time() {
    let mut world = World::with(Policy::builder().on_demand(true).deadline(secs(10.0)));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::WorkOwed(Some(secs(10.0))));
    world.run_until(11.0);
    world.tell(peer, EXIT);
    assert_eq!(world.outcome(peer).verdict.limit, Some(Limit::Deadline));
}

#[test]
fn work_that_ends_by_the_last_look_is_in_time() {
    let mut world = on_demand();
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::WorkOwed(Some(secs(10.0))));
    world.leave_unread(peer, Input::NoWorkOwed);
    world.run_until(100.0);
    assert_eq!(world.verdicts(peer)[2..], [(10.0, Idle)]);
}

#[test]
fn a_peer_that_is_only_observed_recovers_from_late_work() {
    let mut world = World::with(round().on_demand(true).observe_only(true));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::WorkOwed(Some(secs(10.0))));
    world.tell_at(20.0, peer, Input::NoWorkOwed);
    assert_eq!(world.verdicts(peer)[2..], [(10.01, DeadlineExceeded), (20.0, Idle)]);
}

#[test]
fn a_reload_has_its_whole_startup_timeout_however_long_it_was_idle() {
    let mut world = on_demand();
    let peer = world.add_ready(PeerKind::notifying_command());
    world.tell_at(500.0, peer, Input::Reloading);
    world.run_until(600.0);
    assert_eq!(world.stuck(peer), Some((530.01, Limit::StartupTimeout)));
}
