//! `--health-file` and `unwedge check`.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use unwedge_driver::Signal;
use unwedge_tests::eventually;

use super::{check, end};
use crate::harness::Run;

#[test]
fn a_frozen_wrapper_goes_stale_whatever_the_wall_clock_says() {
    let run = Run::shell("--health-file health", "exec sleep 50").start();
    eventually("it is ready", || check(&run, "health --ready") == (0, String::new()));
    let path = run.folder.path().join("health");
    let day = Duration::from_secs(86_400);

    run.signal(Signal::STOP);
    eventually("it is stale", || {
        File::open(&path).unwrap().set_modified(SystemTime::now() + day).unwrap();
        let (status, said) = check(&run, "health");
        status == 1 && said.contains("stale")
    });
    run.signal(Signal::CONT);
    eventually("it is alive again", || {
        File::open(&path).unwrap().set_modified(SystemTime::now() - day).unwrap();
        check(&run, "health").0 == 0
    });
    end(run);
}

#[test]
fn the_flags_imply_a_service_unless_a_progress_timeout_is_given() {
    for (flags, mode) in [("", "service"), ("--progress-timeout 1m", "job")] {
        let ended = Run::shell(&format!("--health-file health {flags}"), "exit 4").finish();
        let record: Value =
            serde_json::from_str(&ended.assert(4, "exited").file("health")).unwrap();
        assert_eq!((&record["mode"], &record["alive"]), (&mode.into(), &false.into()));
    }
}

#[test]
fn a_file_that_cannot_be_written_yet_is_retried_and_check_says_what_is_wrong() {
    let run = Run::shell("--health-file later/health", "exec sleep 50").start();
    run.await_event("healthy");
    let missing = "unwedge: later/health: missing: there is no such file\n";
    assert_eq!(check(&run, "later/health"), (1, missing.into()));
    let (status, said) = check(&run, "events");
    assert!(status == 1 && said.contains("malformed"), "{said}");

    fs::create_dir(run.folder.path().join("later")).unwrap();
    eventually("it is written", || check(&run, "later/health").0 == 0);
    end(run).assert(143, "cancelled");
}
