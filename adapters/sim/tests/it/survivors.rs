//! What cannot be killed is named, and the wait for it ends.

use unwedge_sim::Step::{GiveUp, Kill, Terminate};
use unwedge_sim::{Cause, Exit, Script, World};

use crate::{ended, seconds};

#[test]
fn a_child_that_cannot_be_killed_is_named() {
    let mut world = World::default();
    let peer = world.add(Script::command().unkillable());
    world.run_for(seconds(129));
    let outcome = ended(&world, peer);
    assert_eq!(world.steps(peer), [Terminate, Kill, GiveUp]);
    assert_eq!((outcome.cause(), outcome.exit()), (Cause::Stuck, None));
    assert_eq!(outcome.survivors().len(), 1);
    assert_eq!(outcome.survivors(), world.processes(peer));
}

#[test]
fn a_leftover_that_cannot_be_killed_is_named_and_the_status_is_kept() {
    let mut world = World::default();
    let script = Script::command().fork(Script::unkillable).fork(|child| child);
    let peer = world.add(script.sleep(seconds(1)).exit(3));
    world.run_for(seconds(10));
    let outcome = ended(&world, peer);
    assert_eq!((outcome.cause(), outcome.exit()), (Cause::Exited, Some(Exit::Code(3))));
    assert_eq!((outcome.leftovers().len(), outcome.survivors().len()), (2, 1));
    assert_eq!(outcome.survivors(), world.processes(peer));
}
