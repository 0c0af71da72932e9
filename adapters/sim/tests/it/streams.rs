//! A provider's scenes under the default limits, where a tick is half a minute.

use std::time::Duration;

use unwedge_sim::Health::{Busy, Healthy, Starting, Stuck};
use unwedge_sim::{BuiltIn, Cause, Consumer, Policy, Script, Step, StreamEnding, World};
use unwedge_tests::provider::{Scene, dialect_scenes, scene, scenes};

use crate::{ended, minutes, seconds};

const TICK: Duration = seconds(30);

fn curl(scene: &Scene) -> Script {
    let (mut script, mut now) = (Script::streaming_command(scene.dialect), 0);
    for (tick, piece) in &scene.cues {
        script = script.sleep(TICK * (tick - now)).write(piece.clone());
        now = *tick;
    }
    if scene.closes { script.exit(0) } else { script }
}

#[test]
fn each_end_on_time_under_one_policy() {
    for scene in scenes().into_iter().chain(dialect_scenes()) {
        let deadline = scene.deadline.map(|ticks| TICK * ticks);
        let mut world = World::with(Policy::builder().deadline(deadline).build().unwrap());
        let peer = world.add(curl(&scene));
        world.run_for((TICK * scene.ends_at).saturating_sub(Duration::from_millis(1)));
        assert!(world.steps(peer).is_empty(), "{} was disturbed", scene.name);

        // A child that lingers after its terminal event has the cancel grace.
        world.run_for(if scene.limit.is_some() { Duration::from_millis(100) } else { seconds(6) });
        let outcome = ended(&world, peer);
        let mut conclusion = outcome.stream().unwrap().clone();
        if conclusion.cause == Cause::Completed {
            assert_eq!(conclusion.verdict.limit.take(), Some(unwedge_sim::Limit::CancelGrace));
            assert_eq!(world.steps(peer), [Step::Terminate]);
        }
        scene.assert_ended(Some(&conclusion));
    }
}

#[test]
fn keep_alives_make_a_stream_busy_whether_or_not_it_ever_answers() {
    let mut world = World::default();
    let dead = world.add(curl(&scene("keep_alives")));
    let thinking = world.add(curl(&scene("thinks_and_then_answers")));
    world.run_for(minutes(31));
    assert_eq!(world.verdicts(dead), [Starting, Healthy, Busy, Stuck]);
    assert_eq!(world.verdicts(thinking), [Starting, Healthy, Busy, Healthy]);
}

#[test]
fn computing_does_not_excuse_a_silent_stream() {
    let mut world = World::default();
    let peer = world
        .add(Script::streaming_command(BuiltIn::Sse).write("data: a\n\n").compute(minutes(60)));
    world.run_for(seconds(301));
    assert_eq!(ended(&world, peer).stream().unwrap().ending, StreamEnding::Stalled);
}

#[test]
fn a_stream_that_our_consumer_holds_up_is_not_stalled() {
    let mut world = World::default();
    let event = format!("data: {}\n\n", "a".repeat(64 << 10));
    let script = Script::streaming_command(BuiltIn::Sse).repeat(64, |each| each.write(event));
    let peer = world.add(script.exit(0));
    world.set_consumer(peer, Consumer::Stalled);
    world.run_for(minutes(120));
    world.set_consumer(peer, Consumer::Prompt);
    world.run_for(seconds(1));
    assert_eq!(ended(&world, peer).stream().unwrap().ending, StreamEnding::Completed);
}
