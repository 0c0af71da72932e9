//! A paused peer's silence is not counted, whatever it says meanwhile.

use unwedge_sim::{Limit, Policy, Script, World};

use crate::{ended, minutes, seconds};

#[test]
fn a_late_heartbeat_does_not_end_a_pause() {
    let mut world = World::with(Policy::builder().watchdog(seconds(10)).build().unwrap());
    let peer = world.add(Script::notifying_command().ready().sleep(seconds(6)).heartbeat());
    world.run_for(seconds(5));
    world.pause(peer);
    world.run_for(minutes(60));
    assert_eq!(world.steps(peer), []);

    world.resume(peer);
    world.run_for(seconds(9));
    assert_eq!(world.steps(peer), []);
    world.run_for(seconds(2));
    assert_eq!(ended(&world, peer).verdict().limit, Some(Limit::Watchdog));
}
