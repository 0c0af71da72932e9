//! A peer that has no work owes only life.

use super::world::*;

#[test]
fn an_idle_peer_that_answers_pings_is_idle_for_ever() {
    let mut world = World::with(round().busy_limit(secs(60.0)));
    let peer = world.add_responsive(PeerKind::worker());
    world.tell_at(1.0, peer, Input::Idle);
    world.run_until(3600.0);
    assert_eq!(world.verdicts(peer)[2..], [(1.0, Idle)]);
    assert_eq!(world.pings(peer)[..2], [(4.0, 1), (7.0, 2)]);
}

#[test]
fn an_idle_peer_that_freezes_is_stuck_at_the_pong_timeout() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(1.0, peer, Input::Idle);
    world.run_until(60.0);
    assert_eq!(world.stuck(peer), Some((10.01, Limit::PongTimeout)));
}

#[test]
fn work_or_progress_ends_it_and_starts_the_limits_afresh() {
    for input in [Input::Work, Input::Progress, Input::Usage(1), Input::Start] {
        let mut world = World::with(round().busy_limit(secs(60.0)));
        let peer = world.add_responsive(PeerKind::socket());
        world.tell(peer, Input::Idle);
        world.tell_at(500.0, peer, input);
        world.run_until(600.0);
        let verdicts = [(0.0, Idle), (500.0, Healthy), (530.0, Busy), (560.01, Stuck)];
        assert_eq!(world.verdicts(peer)[2..], verdicts, "{input:?}");
    }
}

#[test]
fn output_that_was_on_its_way_does_not_end_it() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker());
    world.tell(peer, Input::Idle);
    world.tell_at(2.0, peer, Input::Output);
    world.run_until(60.0);
    assert_eq!(world.verdicts(peer)[2..], [(0.0, Idle), (11.01, Stuck)]);
    assert_eq!(seconds(world.last_verdict(peer).evidence.since_progress), 11.01);
}
