//! A service owes no progress.

use super::world::*;

#[test]
fn a_silent_command_is_healthy_for_ever_and_costs_nothing() {
    let mut world = World::with(Policy::builder().service());
    let peer = world.add(PeerKind::command());
    world.run_until(1e7);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy)]);
    assert_eq!(world.supervisor.poll_timeout(), None);
    assert_eq!(world.wakes, 0);
}

#[test]
fn a_worker_must_still_answer_its_pings() {
    let mut world = World::with(round().service());
    let peer = world.add_responsive(PeerKind::worker());
    world.run_until(3000.0);
    world.freeze(peer);
    world.run_until(3100.0);
    assert_eq!(world.verdicts(peer)[1..], [(0.0, Healthy), (3009.01, Stuck)]);
    assert_eq!(world.stuck(peer), Some((3009.01, Limit::PongTimeout)));
}

#[test]
fn its_deadline_still_applies() {
    let mut world = World::with(Policy::builder().service().deadline(secs(86_400.0)));
    let peer = world.add(PeerKind::command());
    world.run_until(86_400.0);
    assert_eq!(world.steps(peer), [(86_400.0, Terminate)]);
}
