//! A disk that is slow or fails costs records, and the journal says so.

use std::time::Duration;

use unwedge_core::journal::{Fact, Mode, Options};
use unwedge_core::{Input, PeerKind, Policy, Time};

use super::{Story, secs};
use crate::checkers::tape::{Tape, play, read, restore};

fn losses(journal: &[u8]) -> Vec<Fact> {
    let facts = play(journal, Mode::Delta).unwrap().entries.into_iter().map(|entry| entry.fact);
    let lost = |fact: &Fact| {
        matches!(fact, Fact::Gap(_) | Fact::Lost | Fact::Mismatch { .. } | Fact::StateMismatch)
    };
    facts.filter(lost).collect()
}

#[test]
fn a_recorder_whose_batches_are_not_taken_stops_growing_and_then_resumes() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::command());
    for count in 0..400_000 {
        story.tell(peer, Input::Usage(count));
    }
    assert!(story.tape.recorder.is_dropping());
    story.run_for(secs(5));
    assert!(story.tape.bytes().len() < 4 * 1024 * 1024 + 100);

    story.tell(peer, Input::Pause);
    let state = story.tape.core.checkpoint();
    assert_eq!(losses(story.tape.bytes()), [Fact::Gap(secs(5))]);
    assert_eq!(restore(story.tape.bytes(), Mode::Delta), Ok(state));
}

#[test]
fn a_checkpoint_larger_than_the_backlog_is_no_sign_of_a_slow_disk() {
    let mut tape = Tape::new(Options::new().checkpoint_every(u32::MAX).max_bytes(5_000_000));
    let (policy, name) = (Policy::default(), "n".repeat(128));
    // The disk takes everything after each hundred calls, and the file rotates near the end.
    while tape.files.len() == 1 {
        for _ in 0..100 {
            tape.recorder
                .add(&mut tape.core, Time::ZERO, &policy, PeerKind::stream(), &name)
                .unwrap();
            assert!(!tape.recorder.is_dropping(), "at {} peers", tape.core.len());
        }
        tape.bytes();
    }
    assert!(tape.bytes().len() > 4 * 1024 * 1024);
}

#[test]
fn after_a_failed_write_the_whole_records_stay_and_the_gap_is_marked() {
    for written in [0, 5, 17, 40, 60, 100, 150, 200] {
        let mut story = Story::new(Options::new());
        let first = story.add(&Policy::default(), PeerKind::stream());
        story.work(first, 10, Duration::from_secs(2));
        story.tell(first, Input::Gone);

        let batch = story.tape.recorder.poll_batch().unwrap();
        let whole = batch.whole(written);
        assert_eq!(read(&batch.bytes()[..written], Mode::Delta).unwrap().1.length(), whole as u64);
        story.tape.files[0] = batch.bytes()[..whole].to_vec();
        story.tape.recorder.write_failed(whole as u64);

        let mut story = story.of_a_hang();
        let state = story.tape.core.checkpoint();
        assert_eq!(restore(story.tape.bytes(), Mode::Delta), Ok(state));
        match (written, &losses(story.tape.bytes())[..]) {
            (..=60, [Fact::Gap(_)]) | (100.., [Fact::Gap(_), Fact::Lost]) => {}
            other => panic!("{other:?}"),
        }
    }
}
