//! A peer with no work owes only life, until it is handed some.

use unwedge_sim::Health::{Busy, Healthy, Idle, Starting, Stuck};
use unwedge_sim::{Limit, Script, World};

use crate::{ended, minutes, seconds};

#[test]
fn a_worker_with_no_work_that_pongs_is_idle_for_ever() {
    let mut world = World::default();
    let peer = world.add(Script::worker().idle());
    world.run_for(minutes(4 * 60));
    assert_eq!(world.verdicts(peer), [Starting, Healthy, Idle]);
    assert_eq!(world.steps(peer), []);
    world.check().unwrap();
}

#[test]
fn an_idle_worker_that_stops_answering_is_stuck_at_the_pong_timeout() {
    let mut world = World::default();
    let peer = world.add(Script::socket().idle().sleep(minutes(5)).answer_pings(None));
    world.run_for(minutes(5) + seconds(20));
    assert_eq!(ended(&world, peer).verdict().limit, Some(Limit::PongTimeout));
}

#[test]
fn a_worker_that_deadlocks_on_its_assignment_does_not_pass_for_idle() {
    let mut world = World::default();
    let peer = world.add(Script::worker().idle().await_work());
    world.run_for(minutes(40));
    world.assign(peer);
    world.run_for(minutes(31));
    assert_eq!(world.verdicts(peer), [Starting, Healthy, Idle, Healthy, Busy, Stuck]);
    assert_eq!(ended(&world, peer).verdict().evidence.since_progress.as_secs(), 30 * 60);
}
