//! Files stay near their cap, and each can be read alone.

use unwedge_core::journal::{Entry, Fact, Mode, Options, Replay};
use unwedge_core::{Input, PeerKind, Policy};

use super::{Story, journal_of_a_hang, verdicts};
use crate::checkers::tape::{play, read};

fn rotated(mode: Mode) -> Vec<Vec<u8>> {
    let mut tape = Story::new(Options::new().mode(mode).max_bytes(300)).of_a_hang().tape;
    tape.recorder.close(&tape.core);
    tape.bytes();
    tape.files
}

fn play_all<'a>(files: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<Entry> {
    let mut replay = Replay::new();
    let records = files.into_iter().flat_map(|file| read(file, Mode::Delta).unwrap().0);
    records.flat_map(|record| replay.handle(&record)).collect()
}

#[test]
fn rotated_files_in_order_tell_what_one_file_would() {
    for mode in [Mode::Full, Mode::Delta] {
        let files = rotated(mode);
        let lengths: Vec<_> = files.iter().map(Vec::len).collect();
        assert!(lengths.len() > 1 && lengths.iter().all(|length| *length < 600), "{lengths:?}");
        assert_eq!(play_all(&files), play(&journal_of_a_hang(mode), mode).unwrap().entries);
    }
}

#[test]
fn a_later_file_alone_names_its_peers_and_says_that_it_begins_partway() {
    let entries = play_all(&rotated(Mode::Delta)[1..]);
    assert!(matches!(entries[0].fact, Fact::Run { partway: true, .. }));
    assert!(matches!(&entries[1].fact, Fact::Peer { name, .. } if name == "make"));
    assert!(!verdicts(&entries).is_empty());
}

#[test]
fn a_missing_file_is_a_gap() {
    let files = rotated(Mode::Delta);
    let entries = play_all([&files[0], &files[2]]);
    assert!(entries.iter().any(|entry| matches!(entry.fact, Fact::Gap(_))));
    assert!(entries.iter().all(|entry| entry.fact != Fact::StateMismatch));
}

#[test]
fn a_checkpoint_larger_than_the_cap_does_not_begin_a_file_at_every_call() {
    let mut story = Story::new(Options::new().max_bytes(1));
    let peers: Vec<_> =
        (0..200).map(|_| story.add(&Policy::default(), PeerKind::stream())).collect();
    story.tape.bytes();
    let before = story.tape.files.len();
    peers.iter().for_each(|peer| story.tell(*peer, Input::Work));
    story.tape.bytes();
    assert!(story.tape.files.len() <= before + 2);
}
