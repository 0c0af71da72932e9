//! One numbered ping at a time, early enough to be answered.

use super::world::*;

#[test]
fn pings_start_one_pong_timeout_before_life_is_needed() {
    let mut world = World::with(round());
    let peer = world.add_responsive(PeerKind::worker());
    world.run_until(31.0);
    assert_eq!(world.pings(peer), [(21.0, 1), (24.0, 2), (27.0, 3), (30.0, 4)]);
    assert_eq!(world.samples(peer), NEVER, "a pong makes a sample needless");
}

#[test]
fn the_interval_is_a_third_of_the_pong_timeout_and_at_most_five_seconds() {
    for (pong, interval) in [(10.0, 3.333333333), (60.0, 5.0), (0.001, 0.001)] {
        let mut world = World::with(Policy::builder().service().pong_timeout(secs(pong)));
        let peer = world.add_responsive(PeerKind::socket());
        world.run_until(interval);
        assert_eq!(world.pings(peer), [(interval, 1)]);
    }
}

#[test]
fn an_unanswered_ping_is_not_repeated() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.run_until(60.0);
    assert_eq!(world.pings(peer), [(21.0, 1)]);
    assert_eq!(world.samples(peer), NEVER);
    assert_eq!(world.stuck(peer), Some((30.01, Limit::ProgressTimeout)));
}

#[test]
fn only_the_outstanding_pong_is_life() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.tell_at(23.0, peer, Input::Pong(1));
    world.tell_at(24.0, peer, Input::Pong(1));
    world.tell_at(27.0, peer, Input::Pong(1));
    world.tell_at(28.0, peer, Input::Pong(3));
    world.run_until(60.0);
    assert_eq!(world.pings(peer), [(21.0, 1), (26.0, 2)]);
    assert_eq!(world.stuck(peer), Some((32.01, Limit::PongTimeout)));
}

#[test]
fn a_busy_peer_that_freezes_is_stuck_one_pong_timeout_after_its_last_pong() {
    let mut world = World::with(round());
    let peer = world.add_responsive(PeerKind::worker());
    world.run_until(61.0);
    world.freeze(peer);
    world.run_until(100.0);
    assert_eq!(world.stuck(peer), Some((69.01, Limit::PongTimeout)));
}

#[test]
fn a_peer_that_was_not_asked_is_not_blamed() {
    // The adapter delivers inputs on time, but lets the timer slip until 40 s.
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    for second in 1..=40 {
        world.jump_to(second.into());
        world.tell(peer, Input::Resume);
    }
    world.run_until(60.0);
    assert_eq!(world.pings(peer), [(40.0, 1)]);
    assert_eq!(world.stuck(peer), Some((46.01, Limit::ProgressTimeout)));
}

#[test]
fn a_pong_timeout_finer_than_any_timer_still_leaves_time_to_answer() {
    let mut world = World::with(Policy::builder().service().pong_timeout(secs(0.000001)));
    let peer = world.add_ready(PeerKind::socket());
    world.run_until(1.0);
    assert_eq!(world.pings(peer), [(0.001, 1)]);
    assert_eq!(world.looks(peer)[0], 0.002);
    assert_eq!(world.stuck(peer), Some((0.012, Limit::PongTimeout)));
}
