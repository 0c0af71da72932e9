//! A file that is refused is left as it was.

use std::fs;
use std::path::Path;

use unwedge_driver::journal::{ErrorKind, Fact, Journal, JournalError, Mode, Options};
use unwedge_driver::{Command, blocking};

use super::{facts, run};

const FULL: Options = Options::new().mode(Mode::Full);

fn refusal(path: &Path, options: Options) -> unwedge_driver::journal::Error {
    let before = fs::read(path).ok();
    let error = Journal::open_with(path, options).unwrap_err();
    assert_eq!(fs::read(path).ok(), before);
    assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    error
}

#[test]
fn a_file_that_is_not_a_journal_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes");
    fs::write(&path, "my notes\n").unwrap();
    let error = refusal(&path, Options::new());
    assert!(matches!(error.kind(), ErrorKind::Refused(JournalError::NotAJournal)));
    assert!(matches!(refusal(folder.path(), Options::new()).kind(), ErrorKind::NotAFile));
}

#[test]
fn a_journal_has_one_writer_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let first = Journal::open(&path).unwrap();
    assert!(matches!(refusal(&path, Options::new()).kind(), ErrorKind::InUse));
    drop(first);

    let journal = Journal::open(&path).unwrap();
    let build = || blocking::Supervisor::builder().journal(&journal).build();
    let _supervisor = build().unwrap();
    assert_eq!(build().unwrap_err().kind(), std::io::ErrorKind::ResourceBusy);
}

#[test]
fn full_mode_refuses_a_delta_journal_and_does_not_even_mend_its_tail() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    run(&path, FULL, [Command::new("true")]);
    run(&path, Options::new(), [Command::new("true")]);
    fs::write(&path, [fs::read(&path).unwrap(), vec![0, 0, 0]].concat()).unwrap();
    let error = refusal(&path, FULL);
    assert!(matches!(error.kind(), ErrorKind::Refused(JournalError::DeltaData { .. })));
}

#[test]
fn a_torn_tail_is_cut_off_and_reported_but_damage_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    run(&path, Options::new(), [Command::new("true")]);
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
    assert_eq!(Journal::open(&path).unwrap().torn(), 10);
    run(&path, Options::new(), [Command::new("true")]);
    let facts = facts(&[&path]);
    assert_eq!(facts.iter().filter(|fact| matches!(fact, Fact::Run { .. })).count(), 2);
    assert_eq!(facts.iter().filter(|fact| **fact == Fact::Closed).count(), 1);

    bytes[18] ^= 1;
    fs::write(&path, &bytes).unwrap();
    assert!(refusal(&path, Options::new()).to_string().contains("damaged at byte 17"));
}

#[test]
fn bad_options_create_no_file_and_open_ones_are_frozen() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let error = refusal(&path, Options::new().checkpoint_every(0));
    assert!(matches!(error.kind(), ErrorKind::Refused(JournalError::Zero(_))));
    let error = Journal::open(&path).unwrap().reconfigure(FULL).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Refused(JournalError::Frozen("mode"))));
}
