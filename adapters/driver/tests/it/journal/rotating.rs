//! A full file makes way for a new one, and never replaces what is not a journal.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use unwedge_driver::journal::{ErrorKind, Fact, Journal, Options};
use unwedge_driver::{Command, blocking};

use super::{PATIENCE, facts, run};

const SMALL: Options = Options::new().max_bytes(1000);

#[test]
fn two_files_hold_the_end_of_a_long_run() {
    let folder = tempfile::tempdir().unwrap();
    let (path, older) = (folder.path().join("journal"), folder.path().join("journal.1"));
    run(&path, SMALL, (0..30).map(|_| Command::new("true")));

    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    assert!([&path, &older].iter().all(|file| fs::metadata(file).unwrap().len() < 1500));
    let facts = facts(&[&older, &path]);
    assert!(matches!(facts[0], Fact::Run { partway: true, .. }));
    assert!(!facts[1..].iter().any(|fact| matches!(fact, Fact::Run { .. } | Fact::Gap(_))));
    assert_eq!(facts.last(), Some(&Fact::Closed));
}

#[test]
fn a_private_journal_stays_private() {
    let folder = tempfile::tempdir().unwrap();
    let (path, older) = (folder.path().join("journal"), folder.path().join("journal.1"));
    fs::write(&path, "").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    run(&path, SMALL, (0..15).map(|_| Command::new("true")));
    let modes = [path, older].map(|file| fs::metadata(file).unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o600; 2]);
}

#[test]
fn a_stranger_with_the_older_name_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (path, older) = (folder.path().join("journal"), folder.path().join("journal.1"));
    let journal = Journal::open_with(&path, SMALL).unwrap();
    fs::write(&older, "my notes\n").unwrap();
    let supervisor = blocking::Supervisor::builder().journal(&journal).build().unwrap();
    for _ in 0..15 {
        assert!(
            blocking::block_on(supervisor.spawn(Command::new("true")).unwrap().wait()).success()
        );
    }
    assert!(matches!(journal.flush(PATIENCE).unwrap_err().kind(), ErrorKind::InTheWay(_)));
    assert_eq!(fs::read(&older).unwrap(), b"my notes\n");

    let other = folder.path().join("other");
    fs::rename(&older, folder.path().join("other.1")).unwrap();
    assert!(matches!(Journal::open(&other).unwrap_err().kind(), ErrorKind::InTheWay(_)));
}
