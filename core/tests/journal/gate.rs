//! What a reader or a writer does not understand in full, it refuses.

use unwedge_core::journal::{Fact, JournalError, Mode, Options, Reader};

use super::{Story, bodies, journal_of_a_hang, sealed};
use crate::checkers::tape::{Tape, convert, play, read, restore};

const FULL: Options = Options::new().mode(Mode::Full);

fn full_then_delta() -> (Vec<u8>, u64) {
    let full = journal_of_a_hang(Mode::Full);
    let tape = Tape::after(&full, Options::new()).unwrap();
    (Story::on(tape).of_a_hang().tape.close(), full.len() as u64)
}

#[test]
fn a_full_reader_refuses_delta_data_and_says_how_to_convert_it() {
    let delta = journal_of_a_hang(Mode::Delta);
    let error = restore(&delta, Mode::Full).unwrap_err();
    assert!(error.to_string().contains("unwedge journal convert --to full"), "{error}");
    let converted = convert(&delta, Mode::Full).unwrap();
    assert_eq!(restore(&converted, Mode::Full).unwrap(), restore(&delta, Mode::Delta).unwrap());
}

#[test]
fn a_full_reader_gives_no_state_from_the_full_start_of_a_mixed_journal() {
    let (mixed, delta_at) = full_then_delta();
    let mut reader = Reader::new(Mode::Full);
    reader.receive(&mixed);
    while let Ok(Some(record)) = reader.poll_record() {
        assert!(record.offset() < delta_at);
    }
    assert!(reader.poll_record().is_err());
    assert!(
        matches!(reader.finish(), Err(JournalError::DeltaData { offset, .. }) if offset == delta_at)
    );
}

#[test]
fn a_full_writer_refuses_delta_data_even_if_a_delta_reader_checked_the_file() {
    for file in [journal_of_a_hang(Mode::Delta), full_then_delta().0] {
        assert!(matches!(Tape::after(&file, FULL), Err(JournalError::DeltaData { .. })));
    }
}

#[test]
fn delta_records_under_a_full_stamp_are_refused() {
    let mut forged = bodies(&journal_of_a_hang(Mode::Delta));
    forged[0] = bodies(&journal_of_a_hang(Mode::Full)).remove(0);
    assert!(matches!(read(&sealed(&forged), Mode::Full), Err(JournalError::Damaged { .. })));
}

#[test]
fn delta_mode_reads_and_continues_a_full_journal() {
    let entries = play(&full_then_delta().0, Mode::Delta).unwrap().entries;
    let modes = entries.iter().filter_map(|entry| match entry.fact {
        Fact::Run { mode, .. } => Some(mode),
        _ => None,
    });
    assert_eq!(modes.collect::<Vec<_>>(), [Mode::Full, Mode::Delta]);
}

#[test]
fn an_unknown_mode_and_a_newer_version_are_refused_by_name() {
    let refusal = |body: &[u8]| read(&sealed(&[body.to_vec()]), Mode::Delta).unwrap_err();
    assert_eq!(refusal(b"\x01\x01\x06sparse\0"), JournalError::UnknownMode("sparse".into()));
    assert_eq!(refusal(b"\x01\x02 and whatever version 2 has"), JournalError::Version(2));
}

#[test]
fn what_a_later_release_adds_is_refused_unless_it_is_marked_as_skippable() {
    let journal = journal_of_a_hang(Mode::Delta);
    let with = |body: &[u8]| {
        let mut bodies = bodies(&journal);
        bodies.insert(2, body.to_vec());
        restore(&sealed(&bodies), Mode::Delta)
    };
    let additions: [(&[u8], _); 4] = [
        (b"\x06", "kind of record, number 6"),
        (b"\x03\0\x02\0\0\x63\0", "input, number 99"),
        (b"\x03\0\x01\x63\x01\0", "setting, number 99"),
        (b"\x03\0\x03\x63\x01\0", "field of a call, number 99"),
    ];
    for (body, named) in additions {
        let error = with(body).unwrap_err().to_string();
        assert!(error.contains("needs a newer release") && error.ends_with(named), "{error}");
    }
    assert_eq!(with(b"\x80\x01 a note").unwrap(), restore(&journal, Mode::Delta).unwrap());
}

#[test]
fn the_mode_and_the_checkpoint_interval_are_frozen() {
    let recorder = Tape::new(Options::new()).recorder;
    assert_eq!(recorder.reconfigure(Options::new()), Ok(()));
    assert_eq!(recorder.reconfigure(FULL), Err(JournalError::Frozen("mode")));
    let oftener = Options::new().checkpoint_every(5);
    assert_eq!(recorder.reconfigure(oftener), Err(JournalError::Frozen("checkpoint_every")));
}

#[test]
fn a_checkpoint_interval_of_zero_is_refused() {
    let refusal = Tape::after(&[], Options::new().checkpoint_every(0)).err();
    assert_eq!(refusal, Some(JournalError::Zero("checkpoint_every")));
}
