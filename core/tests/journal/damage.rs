//! A torn tail loses one record. Any other damage is an error that says where.

use unwedge_core::journal::{JournalError, Mode, Options};

use super::{Story, bodies, journal_of_a_hang, sealed};
use crate::checkers::tape::{Tape, play, read, restore};

const MAGIC: usize = 17;

#[test]
fn a_journal_cut_at_any_byte_opens_to_its_whole_records() {
    for mode in [Mode::Full, Mode::Delta] {
        let journal = journal_of_a_hang(mode);
        let whole = play(&journal, mode).unwrap().entries;
        let (records, _) = read(&journal, mode).unwrap();
        for cut in 0..journal.len() as u64 {
            let played = play(&journal[..cut as usize], mode).unwrap();
            let boundary = records.iter().map(|r| r.offset()).rfind(|at| *at <= cut).unwrap_or(0);
            assert_eq!((played.end.length(), played.end.torn()), (boundary, cut - boundary));
            assert!(whole.starts_with(&played.entries));
            let expected = (cut < records[2].offset()).then_some(JournalError::Empty);
            assert_eq!(played.replay.checkpoint(&played.end).err(), expected);
        }
    }
}

#[test]
fn a_new_run_can_follow_a_cut_at_any_byte() {
    let journal = journal_of_a_hang(Mode::Full);
    for cut in 0..journal.len() {
        let tape = Tape::after(&journal[..cut], Options::new()).unwrap();
        let state = tape.core.checkpoint();
        assert_eq!(restore(&tape.close(), Mode::Delta), Ok(state));
    }
}

#[test]
fn a_changed_byte_is_an_error_with_the_offset_of_its_record() {
    let journal = journal_of_a_hang(Mode::Delta);
    let (records, _) = read(&journal, Mode::Delta).unwrap();
    for at in MAGIC..journal.len() {
        let mut damaged = journal.clone();
        damaged[at] ^= 1 << (at % 8);
        let record = records.iter().rfind(|record| record.offset() <= at as u64).unwrap();
        let error = read(&damaged, Mode::Delta).unwrap_err();
        assert!(matches!(error, JournalError::Damaged { offset, .. } if offset == record.offset()));
    }
}

#[test]
fn zeros_are_a_torn_tail_only_if_nothing_follows_them() {
    let journal = journal_of_a_hang(Mode::Delta);
    let mut padded = [&journal[..], &[0; 4096]].concat();
    assert_eq!(read(&padded, Mode::Delta).unwrap().1.torn(), 4096);
    padded.push(1);
    let error = read(&padded, Mode::Delta).unwrap_err();
    assert!(
        matches!(error, JournalError::Damaged { offset, .. } if offset == journal.len() as u64)
    );
}

#[test]
fn another_sort_of_file_is_refused_however_short() {
    for other in [&b"u"[..], b"\n", b"\0\0\0\0\0\0\0\0\0", b"\x89PNG\r\n", b"{\"version\":1}\n"] {
        assert_eq!(read(other, Mode::Delta).unwrap_err(), JournalError::NotAJournal);
    }
}

#[test]
fn calls_with_no_checkpoint_before_them_are_refused() {
    let mut bodies = bodies(&Story::new(Options::new()).of_a_hang().tape.close());
    bodies.remove(1);
    let error = read(&sealed(&bodies), Mode::Delta).unwrap_err();
    assert!(error.to_string().ends_with("a record is out of place"), "{error}");
}
