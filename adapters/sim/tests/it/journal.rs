//! A restore changes no trace, and neither does a journal, whose two modes hold the same states.

use std::collections::BTreeSet;
use std::path::Path;

use unwedge_driver::journal::{
    Checkpoint, Command, Entry, Fact, Journal, Mode, Options, PeerId, Records, Replay, WhatIf,
};
use unwedge_sim::Health;
use unwedge_sim::explore::{play_into, play_with_restores};

#[test]
fn restoring_at_random_turns_changes_no_trace() {
    let play = |seed| play_with_restores(seed).unwrap_or_else(|it| panic!("seed {seed}: {it}"));
    assert!((0..300).map(play).sum::<u64>() > 3_000);
}

/// The state that the journal restores at each verdict, step and outcome, and at its end.
fn states(path: &Path, mode: Mode) -> Vec<Checkpoint> {
    let end = Records::open(path, mode).unwrap().finish().unwrap();
    let (mut replay, mut states) = (Replay::new(), Vec::new());
    let is_a_restore_point = |entry: &Entry| match entry.fact {
        Fact::Command(Command::Verdict(_) | Command::Step(_) | Command::Outcome(_)) => true,
        Fact::Closed => true,
        Fact::Mismatch { .. } | Fact::StateMismatch | Fact::Gap(_) => panic!("{entry:?}"),
        _ => false,
    };
    for record in Records::open(path, mode).unwrap() {
        if replay.handle(&record.unwrap()).filter(is_a_restore_point).count() > 0 {
            states.push(replay.checkpoint(&end).unwrap());
        }
    }
    states
}

fn convicted(entry: Entry) -> Option<PeerId> {
    let Fact::Command(Command::Verdict(verdict)) = entry.fact else { return None };
    entry.peer.filter(|_| matches!(verdict.health, Health::Stuck | Health::DeadlineExceeded))
}

#[test]
fn trying_the_recorded_limits_finds_every_recorded_conviction() {
    let (folder, mut convictions) = (tempfile::tempdir().unwrap(), 0);
    for seed in 0..150 {
        let path = folder.path().join(seed.to_string());
        let journal = Journal::open(&path).unwrap();
        play_into(seed, Some(&journal));
        journal.flush(super::seconds(30)).unwrap();
        let (mut replay, mut what_if) = (Replay::new(), WhatIf::new(|given| given));
        let (mut recorded, mut tried) = (BTreeSet::new(), BTreeSet::new());
        for record in Records::open(&path, Mode::Delta).unwrap().map(Result::unwrap) {
            recorded.extend(replay.handle(&record).filter_map(convicted));
            tried.extend(what_if.handle(&record).unwrap().filter_map(convicted));
        }
        assert!(recorded.is_subset(&tried), "seed {seed}");
        convictions += recorded.len();
    }
    assert!(convictions > 50);
}

#[test]
fn full_and_delta_journals_of_one_run_restore_equal_states() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..150 {
        let unrecorded = play_into(seed, None);
        let [full, delta] = [Mode::Full, Mode::Delta].map(|mode| {
            let path = folder.path().join(format!("{seed}.{mode}"));
            let options = Options::new().mode(mode).checkpoint_every(1 << (seed % 12));
            let journal = Journal::open_with(&path, options).unwrap();
            assert!(play_into(seed, Some(&journal)) == unrecorded, "seed {seed}");
            journal.flush(super::seconds(30)).unwrap();
            states(&path, mode)
        });
        assert!(full.len() > 2, "seed {seed}");
        assert_eq!(full, delta, "seed {seed}");
    }
}
