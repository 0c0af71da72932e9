//! What a real run leaves in its journal, and how soon.

use std::time::{Duration, Instant};
use std::{fs, thread};

use unwedge_driver::journal::{self, Fact, Journal, Mode, Options, Records, Replay};
use unwedge_driver::{Cause, Command, Output, Policy, blocking};

use super::{PATIENCE, facts, run};

#[test]
fn a_hang_replays_to_the_same_outcome_with_nothing_private_in_the_file() {
    for mode in [Mode::Delta, Mode::Full] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let policy = Policy::builder().progress_timeout(Duration::from_millis(300)).build();
        let command = Command::new("sh")
            .args(["-c", "echo secret $KEY; exec sleep 30"])
            .env("KEY", "secret")
            .stdout(Output::capture(100))
            .policy(&policy.unwrap());
        run(&path, Options::new().mode(mode), [command]);

        let facts = facts(&[&path]);
        assert!(matches!(&facts[1], Fact::Peer { name, .. } if name.starts_with("sh[")));
        assert!(matches!(
            facts[facts.len() - 2..],
            [Fact::Command(journal::Command::Outcome(outcome)), Fact::Closed]
                if outcome.cause == Cause::Stuck
        ));
        assert!(!fs::read(&path).unwrap().windows(6).any(|bytes| bytes == b"secret"));
    }
}

#[test]
fn progress_reaches_the_file_with_no_flush_and_no_later_call() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let journal = Journal::open(&path).unwrap();
    let supervisor = blocking::Supervisor::builder().journal(&journal).build().unwrap();
    // A service has no timers, so nothing wakes the loop after the output.
    let command = Command::new("sh")
        .args(["-c", "sleep 0.3; echo once; exec sleep 50"])
        .stdout(Output::capture(100))
        .policy(&Policy::builder().service().build().unwrap());
    let before = unwedge_driver::now();
    let peer = supervisor.spawn(command).unwrap();

    let reached = || {
        let (mut records, mut replay) = (Records::open(&path, Mode::Delta).unwrap(), Replay::new());
        records.by_ref().for_each(|record| drop(replay.handle(&record.unwrap())));
        replay.checkpoint(&records.finish().unwrap()).ok().map(|state| state.time())
    };
    let started = Instant::now();
    while reached() < Some(before + Duration::from_millis(300)) {
        assert!(started.elapsed() < PATIENCE, "the output was never written");
        thread::sleep(Duration::from_millis(100));
    }
    peer.kill();
    blocking::block_on(peer.wait());
}
