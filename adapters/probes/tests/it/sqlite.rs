//! The SQLite probe.

use unwedge_probes::Probe;

use crate::{patient, verdict};

fn verdict_of(url: &str) -> &'static str {
    verdict(&patient(Probe::from_url(url).unwrap()).build().unwrap())
}

#[test]
fn it_reads_a_database_and_never_creates_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    let url = format!("sqlite://{}?mode=rwc", path.display());
    assert_eq!(verdict_of(&url), "unreachable");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let database = rusqlite::Connection::open(&path).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
    assert_eq!(verdict_of(&url), "ok");
    database.execute_batch("BEGIN IMMEDIATE; INSERT INTO t VALUES (1)").unwrap();
    assert_eq!(verdict_of(&format!("sqlite:{}", path.display())), "ok");
    drop(database);

    std::fs::write(&path, "not a database ".repeat(100)).unwrap();
    assert_eq!(verdict_of(&url), "unreachable");
}

#[test]
fn a_url_is_percent_decoded_and_a_plain_path_is_not() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a b%41.db"), "").unwrap();
    for (start, name) in
        [("sqlite://", "a%20b%2541"), ("sqlite:file:", "a%20b%2541"), ("sqlite:", "a b%41")]
    {
        let url = format!("{start}{}/{name}.db", folder.path().display());
        assert_eq!(verdict_of(&url), "ok", "{url}");
    }
}

#[test]
fn memory_is_not_configured() {
    for url in [
        "sqlite::memory:",
        "sqlite://:memory:",
        "sqlite:///:memory:",
        "sqlite:x?mode=memory",
        "sqlite+aiosqlite://",
    ] {
        assert_eq!(verdict_of(url), "not_configured", "{url}");
    }
}

#[test]
fn three_slashes_are_relative_after_a_driver_or_before_a_dot() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    let to_root = "../".repeat(std::env::current_dir().unwrap().components().count());
    // The way through `src` exists only from here, and not from the root.
    let (relative, absolute) = (format!("src/../{to_root}{}", path.display()), path.display());
    for (url, expected) in [
        (format!("sqlite:///./{relative}"), "ok"),
        (format!("sqlite+aiosqlite:///{relative}"), "ok"),
        (format!("sqlite+pysqlite:///file:{relative}?mode=ro&uri=true"), "ok"),
        (format!("file:./{relative}"), "ok"),
        (format!("sqlite3:{relative}"), "ok"),
        (format!("sqlite+aiosqlite:///{absolute}"), "ok"),
        (format!("sqlite://{absolute}"), "ok"),
        (format!("sqlite+aiosqlite://{absolute}"), "unreachable"),
        (format!("sqlite:///{relative}"), "unreachable"),
    ] {
        assert_eq!(verdict_of(&url), expected, "{url}");
    }
}

#[test]
fn a_missing_file_is_named_and_so_is_the_one_that_was_probably_meant() {
    let (tell, told) = std::sync::mpsc::channel();
    let readiness = patient(Probe::from_url("sqlite:///Cargo.toml").unwrap())
        .on_change(move |change| drop(tell.send(change.to_string())));
    assert_eq!(verdict(&readiness.build().unwrap()), "unreachable");
    let line = told.recv_timeout(crate::PATIENCE).unwrap();
    assert!(line.contains(": /Cargo.toml: ") && line.ends_with("sqlite:///./Cargo.toml"), "{line}");
}
