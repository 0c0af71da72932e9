//! Life without progress is tolerated, up to the busy limit.

use super::world::*;

#[test]
fn a_quiet_peer_that_answers_pings_is_left_alone() {
    let mut world = World::new();
    let peer = world.add_responsive(PeerKind::worker());
    world.run_until(600.0);
    assert_eq!(world.verdicts(peer)[1..], [(0.0, Healthy), (120.0, Busy)]);
    assert_eq!(world.last_verdict(peer).limit, Some(Limit::ProgressTimeout));
    assert_eq!(world.steps(peer), []);
}

#[test]
fn pongs_and_spinning_end_at_the_busy_limit() {
    let mut world = World::new();
    let (ponging, spinning) =
        (world.add_responsive(PeerKind::worker()), world.add(PeerKind::command()));
    world.use_each_second(spinning, ONE_CORE);
    world.run_until(1801.0);
    assert_eq!(world.stuck(ponging), Some((1800.01, Limit::BusyLimit)));
    assert_eq!(world.stuck(spinning), Some((1800.01, Limit::BusyLimit)));
}

#[test]
fn progress_restores_health_and_restarts_the_busy_limit() {
    let mut world = World::with(round().busy_limit(secs(100.0)));
    let peer = world.add_responsive(PeerKind::socket());
    world.tell_at(99.0, peer, Input::Progress);
    world.run_until(300.0);
    let verdicts = [(30.0, Busy), (99.0, Healthy), (129.0, Busy), (199.01, Stuck)];
    assert_eq!(world.verdicts(peer)[2..], verdicts);
}

#[test]
fn without_a_busy_limit_life_is_enough() {
    let mut world = World::with(round().busy_limit(None));
    let peer = world.add_responsive(PeerKind::socket());
    world.run_until(4000.0);
    assert_eq!(world.supervisor.health(peer), Some(Busy));
}

#[test]
fn a_peer_that_is_silent_at_the_busy_limit_is_blamed_for_its_silence() {
    let mut world = World::with(round().busy_limit(secs(30.0)));
    let peer = world.add(PeerKind::command());
    world.run_until(31.0);
    assert_eq!(world.stuck(peer), Some((30.01, Limit::ProgressTimeout)));
}

#[test]
fn more_work_does_not_excuse_a_peer_that_is_stuck_on_the_first() {
    let mut world = World::with(round().busy_limit(secs(100.0)));
    let peer = world.add_responsive(PeerKind::socket());
    world.repeat(peer, Input::Work, 7.0, 101.0);
    assert_eq!(world.stuck(peer), Some((100.01, Limit::BusyLimit)));
}
