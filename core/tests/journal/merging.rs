//! Runs of progress cost a record a second, and keep their longest gap.

use std::time::Duration;

use unwedge_core::journal::{Fact, Mode, Options};
use unwedge_core::{Input, PeerKind, Policy};

use super::{Story, secs};
use crate::checkers::tape::{play, read};

#[test]
fn ten_thousand_frames_in_ten_seconds_take_a_few_records_and_keep_their_longest_gap() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::stream());
    story.tell(peer, Input::Start);
    story.work(peer, 5_300, Duration::from_millis(1));
    story.work(peer, 1, Duration::from_millis(77));
    story.work(peer, 4_699, Duration::from_millis(1));
    story.tell(peer, Input::Gone);

    let journal = story.tape.close();
    assert!(read(&journal, Mode::Delta).unwrap().0.len() < 20);
    let entries = play(&journal, Mode::Delta).unwrap().entries;
    assert!(entries.iter().any(|entry| entry.fact == Fact::LongestGap(Duration::from_millis(77))));
}

#[test]
fn progress_is_held_back_for_no_more_than_a_second_of_calls() {
    let mut story = Story::new(Options::new());
    let peer = story.add(&Policy::default(), PeerKind::command());
    story.tape.bytes();
    story.tell(peer, Input::Output);
    assert!(story.tape.recorder.is_holding_back() && !story.tape.recorder.has_batch());
    story.run_for(secs(2));
    assert!(story.tape.recorder.has_batch() && !story.tape.recorder.is_holding_back());
}
