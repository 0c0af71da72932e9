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
    for url in
        ["sqlite::memory:", "sqlite://:memory:", "sqlite:///:memory:", "sqlite:x?mode=memory"]
    {
        assert_eq!(verdict_of(url), "not_configured", "{url}");
    }
}
