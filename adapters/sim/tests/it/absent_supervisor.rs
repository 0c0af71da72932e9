//! Time for which the supervisor was away is not held against a peer.

use unwedge_sim::{Cause, Policy, Script, World};

use crate::{ended, minutes, seconds};

#[test]
fn a_peer_that_was_stopped_with_its_supervisor_is_not_stuck() {
    let mut world = World::default();
    let scripts = [Script::command(), Script::worker().ready(), Script::socket().ready()];
    let peers = scripts.map(|script| world.add(script.sleep(seconds(100)).finish().exit(0)));
    world.run_for(seconds(90));
    world.suspend(minutes(24 * 60));
    world.run_for(seconds(20));
    for peer in peers {
        let outcome = ended(&world, peer);
        assert!(outcome.success() && outcome.last_step().is_none(), "{outcome:?}");
        assert!(outcome.verdict().evidence.discounted > minutes(24 * 60 - 1));
    }
}

#[test]
fn a_reply_that_waits_while_the_executor_is_blocked_counts() {
    let mut world = World::default();
    let late = Script::socket().ready().answer_pings(seconds(9));
    let peer = world.add(late.sleep(minutes(7)).finish().exit(0));
    // The first ping is out, and its answer comes just in time.
    world.run_for(seconds(118));
    world.stall_supervisor(minutes(4));
    world.run_for(seconds(5));
    assert_eq!(world.steps(peer), []);
    world.check().unwrap();
}

#[test]
fn a_deadline_runs_on_while_the_machine_is_suspended() {
    let mut world = World::with(Policy::builder().deadline(minutes(10)).build().unwrap());
    let peer = world.add(Script::command().forever(|each| each.progress().sleep(seconds(1))));
    world.run_for(seconds(5));
    world.suspend(minutes(10));
    world.run_for(seconds(1));
    assert_eq!(ended(&world, peer).cause(), Cause::Deadline);
}

#[test]
fn a_supervisor_that_is_always_late_still_convicts() {
    let mut world = World::default();
    let peer = world.add(Script::command());
    for _ in 0..200 {
        world.stall_supervisor(minutes(1));
    }
    assert_eq!(ended(&world, peer).cause(), Cause::Stuck);
}
