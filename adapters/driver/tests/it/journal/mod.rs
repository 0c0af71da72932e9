//! A journal in a real file, of real children.

mod opening;
mod recording;
mod rotating;

use std::path::Path;
use std::time::Duration;

use unwedge_driver::journal::{Fact, Journal, Mode, Options, Records, Replay};
use unwedge_driver::{Command, blocking};

const PATIENCE: Duration = Duration::from_secs(30);

/// Runs commands one after another, and lets go of the journal.
fn run(path: &Path, options: Options, commands: impl IntoIterator<Item = Command>) {
    let journal = Journal::open_with(path, options).unwrap();
    let builder = blocking::Supervisor::builder().journal(&journal);
    let (supervisor, runner) = builder.build_with_runner().unwrap();
    let runner = std::thread::spawn(runner);
    for command in commands {
        blocking::block_on(supervisor.spawn(command).unwrap().wait());
    }
    drop(supervisor);
    runner.join().unwrap();
    journal.flush(PATIENCE).unwrap();
}

/// What these files tell, all of which must verify.
fn facts(paths: &[&Path]) -> Vec<Fact> {
    let mut replay = Replay::new();
    let records = paths.iter().flat_map(|path| Records::open(path, Mode::Delta).unwrap());
    let entries = records.flat_map(|record| replay.handle(&record.unwrap()));
    let facts: Vec<_> = entries.map(|entry| entry.fact).collect();
    let wrong = |fact: &&Fact| matches!(fact, Fact::Mismatch { .. } | Fact::StateMismatch);
    assert_eq!(facts.iter().find(wrong), None);
    facts
}
