//! `--journal` records the run, and changes nothing else about it.

use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::{Folder, HANG, Ran, UNWEDGE};

#[test]
fn runs_append_and_each_is_whole_by_the_time_that_we_exit() {
    let folder = Folder::new();
    folder.hang("--journal j --journal-mode full");
    assert_eq!(folder.unwedge("run --journal j -- false").status, 1);
    folder.hang("--journal j");

    let key =
        |event, key| Vec::from_iter(folder.events("j", event).iter().map(|it| it[key].clone()));
    assert_eq!(key("run", "mode"), ["full", "delta", "delta"]);
    assert_eq!(key("outcome", "cause"), ["stuck", "exited", "stuck"]);
    assert_eq!(key("closed", "run"), [1, 2, 3]);
    assert_eq!(key("summary", "mismatches"), [0]);
}

#[test]
fn a_run_whose_command_never_started_is_dated_like_any_other() {
    let folder = Folder::new();
    for command in ["true", "./missing", "true"] {
        folder.unwedge(&format!("run --journal j -- {command}"));
    }
    let runs = folder.events("j", "run");
    assert!(runs.len() == 3 && runs.is_sorted_by_key(|run| run["ts"].to_string()), "{runs:?}");
}

#[test]
fn a_file_that_is_refused_is_untouched_and_the_command_does_not_run() {
    let folder = Folder::new();
    folder.write("notes", "my notes\n");
    assert_eq!(folder.unwedge("run --journal delta -- true").status, 0);
    let delta = folder.read("delta");
    let cases = [
        ("--journal notes", "notes: it is not an unwedge journal"),
        ("--journal delta --journal-mode full", "unwedge journal convert --to full"),
        ("--journal delta --journal-mode sparse", "sparse"),
        ("--journal delta --report ./delta", "a file of its own"),
        ("--journal delta --events delta", "a file of its own"),
        ("--journal missing/j", "missing/j: No such file"),
        ("--journal .", "a regular file"),
        ("--journal-mode full", "--journal <FILE>"),
    ];
    for (flags, because) in cases {
        folder.unwedge(&format!("run {flags} -- touch ran")).is_refused(because);
    }
    assert_eq!((folder.read("notes"), folder.read("delta")), (b"my notes\n".to_vec(), delta));
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_journal_is_of_use_after_sigkill_and_can_be_continued() {
    let folder = Folder::new();
    let mut run = folder.command("run --journal j --observe-only");
    let mut running = run.args(HANG).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while !folder.unwedge("replay j").stdout.contains("  stuck  ") {
        assert!(started.elapsed() < Duration::from_secs(25), "the verdict was never written");
        thread::sleep(Duration::from_millis(200));
    }
    folder.unwedge("run --journal j -- true").is_refused("another supervisor is writing");
    running.kill().unwrap();
    running.wait().unwrap();

    assert!(folder.unwedge("replay j").stdout.contains("The run was not closed"));
    assert_eq!(folder.unwedge("run --journal j -- true").status, 0);
    assert_eq!(folder.events("j", "run").len(), 2);
}

#[test]
fn a_torn_tail_is_reported_by_the_reader_and_by_the_next_writer() {
    let folder = Folder::new();
    folder.unwedge("run --journal j -- true");
    let whole = folder.read("j");
    folder.write("j", &whole[..whole.len() - 4]);
    assert_eq!(folder.events("j", "torn")[0]["bytes"], 9);
    let ran = folder.unwedge("run --journal j -- true");
    assert_eq!(ran.stderr, "unwedge: cut an unfinished record of 9 bytes off the journal\n");
    assert!(folder.events("j", "torn").is_empty());
}

#[test]
fn a_file_that_cannot_grow_costs_records_and_not_the_kill() {
    let folder = Folder::new();
    let mut limited = Command::new("sh");
    limited.current_dir(&folder.0).args(["-c", "ulimit -f 1; exec \"$@\"", "sh", UNWEDGE]);
    limited.args(["run", "--journal", "j"]).args(HANG);
    // The limit is one block, of 512 or 1,024 bytes as the shell has it.
    let runs = [(); 3].map(|()| Ran::of(&mut limited));
    assert!(runs.iter().all(|ran| ran.status == 124));
    assert!(runs[2].stderr.contains("records are missing from --journal j"), "{}", runs[2].stderr);
    assert!(folder.events("j", "torn").is_empty());
    assert!(!folder.events("j", "verdict").is_empty());
}
