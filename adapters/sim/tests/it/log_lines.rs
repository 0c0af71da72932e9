//! An outcome displays as one line that says why the peer ended and how we know.

use unwedge_sim::{Policy, Script, World};

use crate::{ended, minutes, seconds};

fn line(script: Script) -> String {
    let mut world = World::with(Policy::default());
    let peer = world.add(script);
    world.run_for(minutes(5));
    ended(&world, peer).to_string()
}

#[test]
fn an_exit_gives_its_status() {
    assert_eq!(line(Script::command().sleep(seconds(2)).exit(3)), "exited after 2.0s; status 3");
}

#[test]
fn a_conviction_gives_its_evidence_and_its_limit() {
    let verdict = "stuck after 120.0s: last progress 120.0s ago, last life 120.0s ago";
    assert_eq!(line(Script::command()), format!("{verdict} (progress_timeout); signal 15"));
}

#[test]
fn a_survivor_is_mentioned() {
    assert!(line(Script::command().unkillable()).ends_with("; something of it survives"));
}

#[test]
fn a_stop_gives_the_whole_run_and_not_the_time_until_the_request() {
    let mut world = World::default();
    let peer = world.add(Script::command().ignore_terminate());
    world.run_for(seconds(1));
    world.stop(peer);
    world.run_for(minutes(1));
    let outcome = ended(&world, peer);
    assert_eq!(outcome.to_string(), "cancelled after 6.0s; signal 9");
    assert_eq!((outcome.verdict().evidence.elapsed, outcome.duration()), (seconds(1), seconds(6)));
}
