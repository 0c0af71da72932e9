//! Life without progress is tolerated up to the busy limit, and no longer.

use unwedge_sim::Health::{Busy, Healthy, Starting, Stuck};
use unwedge_sim::{Cause, Limit, Script, World};

use crate::{ended, minutes, seconds};

fn is_stuck_at_the_busy_limit(script: Script) -> Vec<unwedge_sim::Health> {
    let mut world = World::default();
    let peer = world.add(script);
    world.run_for(minutes(30));
    assert_eq!(world.steps(peer), []);

    world.run_for(seconds(10));
    let outcome = ended(&world, peer);
    assert_eq!((outcome.cause(), outcome.verdict().limit), (Cause::Stuck, Some(Limit::BusyLimit)));
    world.verdicts(peer)
}

#[test]
fn a_worker_that_pongs_while_its_work_is_deadlocked_is_stuck_at_the_busy_limit() {
    let verdicts = is_stuck_at_the_busy_limit(Script::worker().progress());
    assert_eq!(verdicts, [Starting, Healthy, Busy, Stuck]);
}

#[test]
fn a_command_that_spins_is_stuck_at_the_busy_limit() {
    let verdicts = is_stuck_at_the_busy_limit(Script::command().compute(minutes(600)));
    assert_eq!(verdicts, [Healthy, Busy, Stuck]);
}
