//! `unwedge journal convert` makes a new file, whole or not at all.

use super::Folder;

#[test]
fn a_converted_journal_tells_the_same_verdicts_and_full_mode_accepts_it() {
    let folder = Folder::new();
    folder.hang("--journal delta");
    assert_eq!(folder.unwedge("journal convert --to full delta full").status, 0);
    assert_eq!(folder.unwedge("journal convert --to delta full back").status, 0);
    for event in ["verdict", "step", "outcome", "peer"] {
        assert_eq!(folder.events("full --journal-mode full", event), folder.events("delta", event));
        assert_eq!(folder.events("back", event), folder.events("delta", event));
    }
    assert_eq!(folder.events("back", "run")[0]["mode"], "delta");
    assert_eq!(folder.unwedge("run --journal full --journal-mode full -- true").status, 0);
}

#[test]
fn a_run_that_was_converted_from_full_is_not_said_to_have_been_verified() {
    let folder = Folder::new();
    folder.unwedge("run --journal full --journal-mode full -- true");
    folder.unwedge("journal convert --to delta full j");
    folder.unwedge("run --journal j -- true");
    for replay in ["replay j", "replay j --deadline 1m"] {
        let said = folder.unwedge(replay).stdout;
        assert!(said.ends_with("That leaves out 1 run with no inputs.\n"), "{said}");
    }
}

#[test]
fn nothing_is_replaced_and_nothing_is_left_after_a_failure() {
    let folder = Folder::new();
    folder.unwedge("run --journal j -- true");
    let mut journal = folder.read("j");
    folder.unwedge("journal convert --to full j j").is_refused("j exists");
    assert_eq!(folder.read("j"), journal);

    *journal.last_mut().unwrap() ^= 1;
    folder.write("j", journal);
    folder.unwedge("journal convert --to full j out").is_refused("damaged at byte");
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 1);
}
