//! A peer that our own back-pressure holds up is not blamed for it.

use unwedge_sim::{Cause, Consumer, Health, Policy, Script, World};

use crate::{ended, minutes, seconds};

fn writer() -> Script {
    Script::command().output(1 << 20).exit(0)
}

#[test]
fn a_child_that_blocks_on_a_slow_reader_is_not_stuck() {
    let mut world = World::default();
    let peer = world.add(writer());
    world.set_consumer(peer, Consumer::Slow(minutes(5)));
    world.run_for(minutes(60));
    assert_eq!(world.processes(peer).len(), 1, "it is still blocked");

    world.run_for(minutes(120));
    assert_eq!(world.verdicts(peer), [Health::Healthy]);
    assert!(ended(&world, peer).success());
}

#[test]
fn a_stalled_reader_is_waited_for_unless_there_is_a_consumer_timeout() {
    let mut world = World::default();
    let timed = Policy::builder().consumer_timeout(seconds(30)).build().unwrap();
    let (patient, impatient) = (world.add(writer()), world.add_with(writer(), timed));
    world.set_consumer(patient, Consumer::Stalled);
    world.set_consumer(impatient, Consumer::Stalled);
    world.run_for(minutes(60));
    assert_eq!(ended(&world, impatient).cause(), Cause::ConsumerStalled);
    assert_eq!(world.verdicts(impatient), [Health::Healthy]);

    world.set_consumer(patient, Consumer::Prompt);
    world.run_for(seconds(1));
    assert!(ended(&world, patient).success());
}
