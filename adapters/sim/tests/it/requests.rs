//! Requests take effect in the order in which they were made.

use unwedge_sim::Step::{Kill, Terminate};
use unwedge_sim::{Peer, Script, World};

use crate::{ended, seconds};

/// The steps against a child that takes a second to clean up, after these requests.
fn steps_after(requests: impl FnOnce(&mut World, Peer)) -> Vec<unwedge_sim::Step> {
    let mut world = World::default();
    let peer = world.add(Script::command().on_terminate(|then| then.sleep(seconds(1)).exit(0)));
    world.run_for(seconds(1));
    requests(&mut world, peer);
    world.run_for(seconds(60));
    ended(&world, peer);
    world.steps(peer)
}

#[test]
fn a_stop_and_a_drain_in_either_order_leave_the_grace_whole() {
    let stop_first = steps_after(|world, peer| {
        world.stop(peer);
        world.drain(seconds(30));
    });
    let drain_first = steps_after(|world, peer| {
        world.drain(seconds(30));
        world.stop(peer);
    });
    assert_eq!([stop_first, drain_first], [[Terminate], [Terminate]]);
}

#[test]
fn a_kill_takes_its_place_before_or_after_a_drain() {
    let kill_first = steps_after(|world, peer| {
        world.kill(peer);
        world.drain(seconds(30));
    });
    let drain_first = steps_after(|world, peer| {
        world.drain(seconds(30));
        world.kill(peer);
    });
    assert_eq!((kill_first, drain_first), (vec![Kill], vec![Terminate, Kill]));
}
