//! The example worker, which was written from the protocol's page alone.

use blocking::block_on;

use crate::harness::*;

fn start_example() -> Peer {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/worker.py");
    // Its steps are longer than the limit, so it lives by its pongs.
    let command = Command::new("python3").arg(example).control(true);
    let supervisor = blocking::Supervisor::new().unwrap();
    supervisor.spawn(command.policy(&watchful().build().unwrap())).unwrap()
}

#[test]
#[ignore = "needs python3"]
fn it_reports_progress_and_a_result() {
    let Story { healths, others, outcome, .. } = block_on(follow(&start_example()));
    assert!(healths.contains(&Health::Busy), "{healths:?}");
    assert_eq!(others.iter().filter(|event| matches!(event, Event::Progress(_))).count(), 6);
    assert_eq!((outcome.success(), outcome.result()), (true, Some(&"done".into())));
}

#[test]
#[ignore = "needs python3"]
fn it_honours_cancel() {
    let peer = start_example();
    block_on(until_health(&peer, Health::Healthy));
    peer.stop();
    let outcome = block_on(ended(&peer));
    assert_eq!((outcome.ending(), outcome.exit()), (Some(Ending::Cancelled), Some(Exit::Code(0))));
}
