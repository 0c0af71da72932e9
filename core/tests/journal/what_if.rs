//! Other limits give other verdicts, and the replay says where the record cannot tell.

use std::time::Duration;

use unwedge_core::Health::{Busy, DeadlineExceeded, Healthy, Starting, Stuck};
use unwedge_core::journal::{Entry, Fact, Mode, Options, WhatIf};
use unwedge_core::{Command, Input, Limit, PeerKind, Policy, PolicyBuilder, PolicyError, Step};

use super::{Story, journal_of_a_hang, secs, verdicts};
use crate::checkers::tape::{play, read};

fn what_if(journal: &[u8], change: fn(PolicyBuilder) -> PolicyBuilder) -> Vec<Entry> {
    let mut what_if = WhatIf::new(change);
    let (records, _) = read(journal, Mode::Delta).unwrap();
    records.iter().flat_map(|record| what_if.handle(record).unwrap()).collect()
}

fn unproven(entries: &[Entry]) -> Vec<u64> {
    let unproven = entries.iter().filter(|entry| matches!(entry.fact, Fact::Unproven(_)));
    unproven.map(|entry| entry.time.as_nanos() / 1_000_000_000).collect()
}

/// An observed peer that works for 10 s, is silent for `silence`, and works again.
fn with_a_silence(kind: PeerKind, silence: u64, alive: bool) -> Vec<u8> {
    let mut story = Story::new(Options::new());
    story.alive = alive;
    let peer = story.add(&Policy::builder().observe_only(true).build().unwrap(), kind);
    story.tell(peer, Input::Ready);
    story.work(peer, 100, Duration::from_millis(100));
    story.work(peer, 1, secs(silence));
    story.tape.close()
}

#[test]
fn the_same_limits_give_the_recorded_verdicts() {
    let journals = [journal_of_a_hang(Mode::Delta)].into_iter().chain(
        [PeerKind::command(), PeerKind::worker(), PeerKind::socket(), PeerKind::stream()]
            .into_iter()
            .flat_map(|kind| [true, false].map(|alive| with_a_silence(kind, 2000, alive))),
    );
    for journal in journals {
        let entries = what_if(&journal, |given| given);
        assert_eq!(verdicts(&entries), verdicts(&play(&journal, Mode::Delta).unwrap().entries));
        assert!(unproven(&entries).is_empty());
    }
}

#[test]
fn a_longer_limit_spares_a_peer_that_was_only_observed() {
    let journal = with_a_silence(PeerKind::command(), 200, false);
    assert!(verdicts(&what_if(&journal, |given| given)).contains(&(130, Stuck)));
    let entries = what_if(&journal, |given| given.progress_timeout(secs(300)));
    assert_eq!(verdicts(&entries), [(0, Healthy)]);
}

#[test]
fn a_shorter_limit_convicts_a_stream_and_shows_that_it_went_on() {
    let journal = with_a_silence(PeerKind::stream(), 200, false);
    let entries = what_if(&journal, |given| given.progress_timeout(secs(2)));
    assert_eq!(verdicts(&entries), [(0, Starting), (0, Healthy), (12, Stuck), (210, Healthy)]);
}

#[test]
fn a_peer_that_was_not_asked_is_not_said_to_be_stuck() {
    for kind in [PeerKind::command(), PeerKind::worker(), PeerKind::socket()] {
        let journal = with_a_silence(kind, 200, true);
        let entries = what_if(&journal, |given| given.progress_timeout(secs(2)));
        assert_eq!(unproven(&entries), [12]);
        let later: Vec<_> = verdicts(&entries).into_iter().filter(|(at, _)| *at > 0).collect();
        assert!(matches!(later[..], [(120..=124, Busy), (210, Healthy)]), "{later:?}");
    }
}

#[test]
fn a_doubt_is_settled_once_the_recorded_run_has_asked_in_vain() {
    let journal = with_a_silence(PeerKind::command(), 200, false);
    let entries = what_if(&journal, |given| given.progress_timeout(secs(30)));
    assert_eq!(unproven(&entries), [40]);
    assert_eq!(verdicts(&entries), [(0, Healthy), (130, Stuck), (210, Healthy)]);
}

#[test]
fn nothing_is_said_of_a_peer_after_the_recorded_run_acted_on_it() {
    let entries = what_if(&journal_of_a_hang(Mode::Delta), |g| g.progress_timeout(secs(300)));
    let last = entries.iter().rfind(|entry| entry.peer.is_some()).unwrap();
    assert!(matches!(
        last.fact,
        Fact::CutShort { step: Step::Cancel, verdict, .. } if verdict.health == Healthy
    ));
}

#[test]
fn a_deadline_needs_nothing_from_the_record() {
    let entries = what_if(&journal_of_a_hang(Mode::Delta), |given| given.deadline(secs(60)));
    assert_eq!(verdicts(&entries).last(), Some(&(60, DeadlineExceeded)));
}

#[test]
fn a_recorded_absence_is_discounted_under_any_limit() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::command());
    story.now += secs(1000);
    story.work(peer, 1, secs(1));
    let entries = what_if(&story.tape.close(), |given| given.progress_timeout(secs(5)));
    assert_eq!((verdicts(&entries), unproven(&entries)), (vec![(0, Healthy)], vec![]));
}

#[test]
fn a_shorter_grace_shows_the_step_that_a_stop_would_have_reached() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::worker());
    story.tell(peer, Input::Stop);
    story.run_for(secs(10));
    let entries = what_if(&story.tape.close(), |g| g.cancel_grace(secs(1)).grace(secs(1)));
    let last = entries.iter().rfind(|entry| entry.peer.is_some()).unwrap();
    assert_eq!(last.fact, Fact::Command(Command::Step(Step::Kill)));
    assert_eq!(last.time.as_nanos(), 2_000_000_000);
}

#[test]
fn limits_that_contradict_are_an_error() {
    let mut what_if = WhatIf::new(|given| given.progress_timeout(secs(9)).busy_limit(secs(1)));
    let (records, _) = read(&journal_of_a_hang(Mode::Delta), Mode::Delta).unwrap();
    let error = records.iter().find_map(|record| what_if.handle(record).err());
    assert_eq!(error, Some(PolicyError::Exceeds(Limit::ProgressTimeout, Limit::BusyLimit)));
}

#[test]
fn a_full_journal_gives_no_peers() {
    let entries = what_if(&journal_of_a_hang(Mode::Full), |given| given);
    assert!(entries.iter().all(|entry| entry.peer.is_none()));
}
