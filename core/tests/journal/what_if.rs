//! Other limits give other verdicts, and the replay says where the record cannot tell.

use std::time::Duration;

use unwedge_core::Health::{Busy, DeadlineExceeded, Healthy, Starting, Stuck};
use unwedge_core::journal::{Entry, Fact, Mode, Options, WhatIf};
use unwedge_core::{
    Cause, Command, Ending, Input, Limit, PeerKind, Policy, PolicyBuilder, PolicyError, Step,
};

use super::{Story, journal_of_a_hang, secs, verdicts};
use crate::checkers::tape::{play, read};
use crate::fixtures::first_rules;

fn what_if(journal: &[u8], change: fn(PolicyBuilder) -> PolicyBuilder) -> Vec<Entry> {
    let mut what_if = WhatIf::new(change);
    let (records, _) = read(journal, Mode::Delta).unwrap();
    records.iter().flat_map(|record| what_if.handle(record).unwrap()).collect()
}

fn unproven(entries: &[Entry]) -> Vec<u64> {
    let unproven = entries.iter().filter(|entry| matches!(entry.fact, Fact::Unproven(_)));
    unproven.map(|entry| entry.time.as_nanos() / 1_000_000_000).collect()
}

fn steps(entries: &[Entry]) -> Vec<(u64, Step)> {
    let step = |entry: &Entry| match entry.fact {
        Fact::Command(Command::Step(step)) => Some((entry.time.as_nanos() / 1_000_000_000, step)),
        _ => None,
    };
    entries.iter().filter_map(step).collect()
}

/// An observed peer that works for 10 s, is silent for `silence`, and works again.
fn with_a_silence(kind: PeerKind, silence: u64, alive: bool) -> Vec<u8> {
    with_a_silence_under(Policy::builder(), kind, silence, alive)
}

/// The same under the first rules, by which even a command is asked only as its timeout nears.
fn asked_late(kind: PeerKind, silence: u64, alive: bool) -> Vec<u8> {
    with_a_silence_under(first_rules(), kind, silence, alive)
}

fn with_a_silence_under(
    policy: PolicyBuilder,
    kind: PeerKind,
    silence: u64,
    alive: bool,
) -> Vec<u8> {
    let mut story = Story::new(Options::new());
    story.alive = alive;
    let peer = story.add(&policy.observe_only(true).build().unwrap(), kind);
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
        let journal = asked_late(kind, 200, true);
        let entries = what_if(&journal, |given| given.progress_timeout(secs(2)));
        assert_eq!(unproven(&entries), [12]);
        let later: Vec<_> = verdicts(&entries).into_iter().filter(|(at, _)| *at > 0).collect();
        assert!(matches!(later[..], [(120..=124, Busy), (210, Healthy)]), "{later:?}");
    }
}

#[test]
fn a_command_is_sampled_through_its_whole_silence_so_a_shorter_limit_can_be_judged() {
    for (alive, health) in [(false, Stuck), (true, Busy)] {
        let journal = with_a_silence(PeerKind::command(), 100, alive);
        let entries = what_if(&journal, |given| given.progress_timeout(secs(30)));
        assert_eq!(verdicts(&entries), [(0, Healthy), (40, health), (110, Healthy)]);
    }
}

#[test]
fn a_doubt_is_settled_once_the_recorded_run_has_asked_in_vain() {
    let journal = asked_late(PeerKind::command(), 200, false);
    let entries = what_if(&journal, |given| given.progress_timeout(secs(30)));
    assert_eq!(unproven(&entries), [40]);
    assert_eq!(verdicts(&entries), [(0, Healthy), (130, Stuck), (210, Healthy)]);
}

#[test]
fn a_doubt_stands_if_the_recorded_run_asked_for_too_little_of_the_pong_timeout() {
    let journal = asked_late(PeerKind::command(), 125, false);
    let entries = what_if(&journal, |g| g.progress_timeout(secs(60)).pong_timeout(secs(60)));
    assert_eq!(
        (unproven(&entries), verdicts(&entries)),
        (vec![70], vec![(0, Healthy), (135, Healthy)])
    );
}

#[test]
fn one_sample_is_only_a_baseline_and_convicts_nobody() {
    let journal = asked_late(PeerKind::command(), 200, true);
    let entries = what_if(&journal, |given| {
        given.progress_timeout(Duration::from_millis(110_990)).pong_timeout(secs(2))
    });
    assert!(verdicts(&entries).iter().all(|(_, health)| *health != Stuck));
}

#[test]
fn the_busy_limit_settles_a_doubt_because_life_would_not_have_helped() {
    for kind in [PeerKind::command(), PeerKind::worker(), PeerKind::socket()] {
        let journal = asked_late(kind, 100, true);
        let entries = what_if(&journal, |g| g.progress_timeout(secs(30)).busy_limit(secs(60)));
        assert_eq!(unproven(&entries), [40]);
        assert!(verdicts(&entries).ends_with(&[(0, Healthy), (70, Stuck), (110, Healthy)]));

        let entries = what_if(&journal, |given| given.busy_limit(secs(60)));
        assert!(unproven(&entries).is_empty());
        assert!(verdicts(&entries).ends_with(&[(0, Healthy), (70, Stuck), (110, Healthy)]));
    }
}

#[test]
fn limits_lapse_on_time_however_long_the_record_is_silent() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::builder().service().build().unwrap(), PeerKind::command());
    story.work(peer, 1, secs(3600));
    let journal = story.tape.close();
    let entries = what_if(&journal, |g| g.progress_timeout(secs(60)).deadline(secs(3000)));
    assert_eq!(verdicts(&entries), [(0, Healthy), (1800, Stuck), (3000, DeadlineExceeded)]);
}

#[test]
fn a_conviction_from_before_the_record_begins_is_judged_again() {
    let mut story = Story::new(Options::new().max_bytes(300));
    let policy = Policy::builder().deadline(secs(5)).observe_only(true).build().unwrap();
    let peer = story.add(&policy, PeerKind::command());
    story.work(peer, 50, secs(2));
    story.tape.bytes();
    let late = &story.tape.files[story.tape.files.len() - 2];
    let healths = |entries: Vec<Entry>| Vec::from_iter(verdicts(&entries).iter().map(|it| it.1));
    assert_eq!(healths(what_if(late, |given| given.deadline(secs(6)))), [DeadlineExceeded]);
    let spared = what_if(late, |given| given.deadline(None));
    assert!(matches!(spared[1].fact, Fact::Peer { health: Healthy, .. }));
    assert_eq!(healths(spared), []);
}

#[test]
fn a_peer_that_was_removed_as_dead_keeps_its_steps_and_its_cause() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::worker());
    story.tell(peer, Input::Ready);
    story.tell(peer, Input::Eof);
    story.run_for(secs(10));
    let entries = what_if(&story.tape.close(), |given| given.deadline(secs(60)));
    assert_eq!(steps(&entries), [(5, Step::Terminate)]);
    let last = entries.iter().rfind(|entry| entry.peer.is_some()).unwrap();
    assert!(matches!(last.fact, Fact::Command(Command::Outcome(it)) if it.cause == Cause::Dead));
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
fn what_waited_through_an_absence_is_read_before_any_verdict() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::stream());
    story.tell(peer, Input::Start);
    story.now += secs(1000);
    story.tell(peer, Input::Progress);
    story.tell(peer, Input::End(Ending::Completed));
    let entries = what_if(&story.tape.close(), |g| g.progress_timeout(secs(5)).deadline(secs(9)));
    assert_eq!(verdicts(&entries), [(0, Starting), (0, Healthy)]);
}

#[test]
fn a_shorter_grace_shows_the_step_that_a_stop_would_have_reached() {
    let steps_if = |dies_of_terminate| {
        let mut story = Story::new(Options::new());
        story.mortal = dies_of_terminate;
        let peer = story.add(&Policy::default(), PeerKind::worker());
        story.tell(peer, Input::Stop);
        story.run_for(secs(20));
        steps(&what_if(&story.tape.close(), |g| g.cancel_grace(secs(1)).grace(secs(1))))
    };
    assert_eq!(steps_if(true), [(0, Step::Cancel), (1, Step::Terminate)]);
    // The record shows it outliving Terminate only from 5 s on.
    assert_eq!(steps_if(false), [(0, Step::Cancel), (1, Step::Terminate), (6, Step::Kill)]);
}

#[test]
fn a_command_that_keeps_background_jobs_is_judged_too() {
    let mut story = Story::new(Options::default());
    story.add(&Policy::builder().keep_background_jobs(true).build().unwrap(), PeerKind::command());
    story.run_for(secs(20));
    let entries = what_if(&story.tape.close(), |given| given.deadline(secs(10)));
    let is_late = |it: &Entry| matches!(it.fact, Fact::Command(Command::Verdict(it)) if it.health == DeadlineExceeded);
    assert!(entries.iter().any(is_late));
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
