//! Real use by a peer's process tree is life, and background noise is not.

use super::world::*;

fn health_when_using(rate: Sample) -> Health {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.use_each_second(peer, rate);
    world.run_until(31.0);
    world.last_verdict(peer).health
}

#[test]
fn real_use_starts_at_each_threshold() {
    let none = secs(0.0);
    assert_eq!(health_when_using(Sample::new(secs(0.01), 0, 0)), Busy);
    assert_eq!(health_when_using(Sample::new(none, 65_536, 0)), Busy);
    assert_eq!(health_when_using(Sample::new(none, 0, 1024)), Busy);
    assert_eq!(health_when_using(Sample::new(secs(0.009999999), 65_535, 1023)), Stuck);
}

#[test]
fn an_idle_poller_is_stuck() {
    assert_eq!(health_when_using(Sample::new(secs(0.003), 11_000, 0)), Stuck);
}

#[test]
fn a_quiet_command_is_sampled_as_its_timeout_nears_and_once_at_each_instant() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.run_until(60.0);
    assert_eq!(world.samples(peer), [21.0, 24.0, 27.0, 30.0]);
    assert_eq!(world.pings(peer), []);
}

#[test]
fn a_command_that_stops_computing_is_stuck_one_pong_timeout_later() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.use_each_second(peer, ONE_CORE);
    world.run_until(60.0);
    world.freeze(peer);
    world.run_until(100.0);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (30.0, Busy), (69.01, Stuck)]);
    assert_eq!(world.stuck(peer), Some((69.01, Limit::PongTimeout)));
}

#[test]
fn computing_excuses_a_missed_pong() {
    for (policy, first_sample) in [(round(), 24.0), (round().progress_timeout(secs(9.0)), 6.0)] {
        let mut world = World::with(policy);
        let peer = world.add_ready(PeerKind::worker());
        world.use_each_second(peer, ONE_CORE);
        world.run_until(300.0);
        assert_eq!(world.samples(peer)[0], first_sample);
        assert_eq!(world.supervisor.health(peer), Some(Busy));
        assert_eq!(world.pings(peer).len(), 1);
    }
}

#[test]
fn a_first_sample_that_comes_late_is_still_compared_with_a_second() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker());
    world.use_each_second(peer, ONE_CORE);
    world.run_until(21.0);
    for second in 22..=30 {
        world.jump_to(second.into());
        world.tell(peer, Input::Resume);
    }
    world.run_until(32.0);
    assert_eq!(world.samples(peer), [30.0, 30.75]);
    assert_eq!(world.verdicts(peer)[2..], [(30.75, Busy)]);
}

/// An unsampled worker that is told of these seconds of CPU at these times.
fn stuck_after(samples: &[(f64, f64)]) -> f64 {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker().sampled(false));
    for &(at, cpu) in samples {
        world.tell_at(at, peer, Input::Sample(Sample::new(secs(cpu), 0, 0)));
    }
    world.run_until(60.0);
    assert_eq!(world.samples(peer), NEVER);
    world.stuck(peer).unwrap().0
}

#[test]
fn one_twitch_in_a_short_window_is_not_work() {
    assert_eq!(stuck_after(&[(25.0, 7.0), (25.1, 7.029)]), 30.01);
    assert_eq!(stuck_after(&[(25.0, 7.0), (25.1, 7.03)]), 34.11);
}

#[test]
fn use_adds_up_within_a_ping_interval_and_no_longer() {
    assert_eq!(stuck_after(&[(22.0, 0.0), (24.0, 0.02), (25.0, 0.03)]), 34.01);
    assert_eq!(stuck_after(&[(22.0, 0.0), (25.0, 0.02), (26.0, 0.04)]), 30.01);
    assert_eq!(stuck_after(&[(10.0, 0.0), (25.0, 0.149)]), 30.01);
    assert_eq!(stuck_after(&[(10.0, 0.0), (25.0, 0.15)]), 34.01);
}

#[test]
fn totals_that_fall_are_not_work() {
    assert_eq!(stuck_after(&[(22.0, 50.0), (25.0, 1.0)]), 30.01);
    assert_eq!(stuck_after(&[(22.0, 50.0), (25.0, 1.0), (28.0, 2.0)]), 37.01);
}

#[test]
fn work_from_before_the_last_progress_is_not_life_now() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.use_each_second(peer, ONE_CORE);
    world.tell_at(22.0, peer, Input::Output);
    world.run_until(23.0);
    world.freeze(peer);
    world.run_until(60.0);
    assert_eq!(world.stuck(peer), Some((52.01, Limit::ProgressTimeout)));
    assert_eq!(seconds(world.last_verdict(peer).evidence.since_life), 30.01);
}
