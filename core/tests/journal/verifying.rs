//! A replay says whether this release makes the recorded decisions.

use unwedge_core::journal::{Fact, JournalError, Mode, Options};
use unwedge_core::{Command, Health, Input, PeerKind, Policy};

use super::{Story, bodies, journal_of_a_hang, sealed, secs, verdicts};
use crate::checkers::tape::{convert, play, restore};

#[test]
fn both_modes_tell_the_same_verdicts_and_only_delta_is_verified() {
    let expected =
        [(0, Health::Starting), (0, Health::Healthy), (122, Health::Busy), (135, Health::Stuck)];
    for mode in [Mode::Full, Mode::Delta] {
        let played = play(&journal_of_a_hang(mode), mode).unwrap();
        assert_eq!(verdicts(&played.entries), expected);
        let commands = played.entries.iter().filter(|e| matches!(e.fact, Fact::Command(_)));
        let verified = if mode == Mode::Delta { commands.count() } else { 0 };
        assert_eq!(played.replay.verified(), verified as u64);
    }
}

/// A journal whose peer is recorded with a progress timeout that it was not held to.
fn misrecorded() -> Vec<Vec<u8>> {
    let run = |limit| {
        let mut story = Story::new(Options::new());
        let policy = Policy::builder().progress_timeout(secs(limit)).build().unwrap();
        story.add(&policy, PeerKind::command().sampled(false));
        story.run_for(secs(60));
        bodies(&story.tape.close())
    };
    let mut bodies = run(40);
    bodies[2] = run(50).remove(2);
    bodies
}

#[test]
fn a_decision_that_differs_is_told_once_with_both_sides() {
    let entries = play(&sealed(&misrecorded()), Mode::Delta).unwrap().entries;
    let mut mismatches = entries.iter().filter_map(|entry| match entry.fact {
        Fact::Mismatch { recorded, replayed, .. } => Some((recorded, replayed)),
        _ => None,
    });
    assert_eq!((mismatches.next(), mismatches.next()), (Some((Some(Command::Look), None)), None));
    assert_eq!(verdicts(&entries).last(), Some(&(40, Health::Stuck)));
}

#[test]
fn no_state_is_made_up_between_a_mismatch_and_the_next_checkpoint() {
    let bodies = misrecorded();
    let unclosed = sealed(&bodies[..bodies.len() - 2]);
    assert!(matches!(restore(&unclosed, Mode::Delta), Err(JournalError::Diverged { .. })));
    assert!(matches!(convert(&unclosed, Mode::Full), Err(JournalError::Diverged { .. })));
    assert!(restore(&sealed(&bodies), Mode::Delta).is_ok());
}

#[test]
fn a_call_that_went_round_the_recorder_shows_at_the_next_checkpoint() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::command());
    story.tape.core.handle(story.now, peer, Input::Pause);
    let entries = play(&story.tape.close(), Mode::Delta).unwrap().entries;
    assert!(entries.iter().any(|entry| entry.fact == Fact::StateMismatch));
}
