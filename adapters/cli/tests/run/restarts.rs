//! `--restart` and `--retries`.

use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::{Value, json};
use unwedge_driver::Signal;
use unwedge_tests::eventually;

use crate::harness::{Ended, Run, Running, UNWEDGE, detached};

/// Longer than any test's patience, so a test that sets it passes only if the wait is cut short.
const LONG_WAIT: &str = "--restart always --max-restarts 1 --backoff 50s";

/// The value of `key` in each attempt of the report.
fn attempts(ended: &Ended, key: &str) -> Value {
    ended.report()["attempts"].as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs /proc")]
fn a_stuck_attempt_is_retried_once_its_tree_is_gone_and_a_pass_is_flaky() {
    let script = "echo attempt $UNWEDGE_ATTEMPT
        if [ -e pid ]; then [ ! -e /proc/$(cat pid) ]; exit; fi
        setsid sh -c 'trap \"\" TERM; echo $$ >pid; exec sleep 50' & sleep 50";
    let flags = "--retries 2 --backoff 10ms --progress-timeout 1s --grace 300ms --ci";
    let mut run = Run::shell(flags, script);
    run.command.env("GITHUB_ACTIONS", "true");
    let ended = run.finish();
    assert_eq!(ended.assert(0, "exited").text(), "attempt 1\nattempt 2\n");
    ended.assert_said("was stuck on attempt 1 of 3; restarting in 1");
    ended.assert_said("is flaky: it passed on attempt 2\n::warning ");
    assert_eq!(attempts(&ended, "cause"), json!(["stuck", "exited"]));
    assert_eq!(attempts(&ended, "status"), json!([124, 0]));
    assert_eq!((&ended.report()["flaky"], &ended.report()["restarts"]), (&json!(true), &json!(1)));
    assert_eq!(ended.events("reason"), ["stuck"]);
}

#[test]
fn a_watched_process_need_not_outlive_the_first_attempt() {
    let mut watched = detached("sleep").arg("50").spawn().unwrap();
    let flags = format!("--watch-pid {} --restart failure --backoff 10ms", watched.id());
    let script = "[ $UNWEDGE_ATTEMPT = 2 ] || { echo up; read -r _; exit 1; }";
    let mut run = Run::shell(&flags, script);
    run.command.stdin(Stdio::piped());
    let mut run = run.start();
    assert_eq!(run.line(), "up");
    watched.kill().and_then(|()| watched.wait()).unwrap();
    run.child.stdin = None;
    assert_eq!(attempts(run.finish().assert(0, "exited"), "status"), json!([1, 0]));
}

#[test]
fn no_attempt_follows_one_whose_last_output_was_dropped() {
    let flags = "--retries 1 --backoff 10ms --progress-timeout 1s --consumer-timeout 5s";
    let script = "[ $UNWEDGE_ATTEMPT = 2 ] || { seq 20000; exec sleep 50; }";
    let mut run = Run::shell(flags, script).start();
    assert_eq!(run.await_exit().code(), Some(124));
    let ended = run.finish();
    assert_eq!(
        attempts(ended.assert_said("dropped the last output"), "finish"),
        json!(["stopped"])
    );
}

#[test]
fn retries_leave_a_bad_status_alone() {
    let ended = Run::shell("--retries 2", "exit 3").finish();
    assert_eq!(attempts(ended.assert(3, "exited"), "finish"), json!(["not_covered"]));
    assert_eq!(ended.stderr, "");
}

#[test]
fn a_child_that_closes_its_output_has_not_asked_for_a_stop() {
    let ended = Run::shell("", "exec >&-; sleep 0.3").finish();
    assert_eq!(attempts(ended.assert(0, "exited"), "finish"), json!(["not_covered"]));
}

#[test]
fn failure_covers_a_status_a_signal_and_each_attempts_own_deadline() {
    let script = "case $UNWEDGE_ATTEMPT in 1) exit 3;; 2) kill -KILL $$;; 3|4) sleep 50;; esac
        sleep 0.1; exit 9";
    let flags = "--restart on-failure --max-restarts 4 --backoff 0 --deadline 1500ms";
    let ended = Run::shell(flags, script).finish();
    assert_eq!(attempts(ended.assert(9, "exited"), "status"), json!([3, 137, 124, 124, 9]));
    for words in [
        "exited with status 3 on attempt 1 of 5; restarting\n",
        "died of SIGKILL on attempt 2",
        "passed its deadline on attempt 4",
        "exited with status 9 on attempt 5 of 5; no restarts are left",
    ] {
        ended.assert_said(words);
    }
    assert_eq!(ended.report()["flaky"], false);
}

#[test]
fn always_restarts_a_success_and_the_report_keeps_the_latest_attempts() {
    let ended = Run::shell("--restart always --max-restarts 59 --backoff 0", "true").finish();
    assert_eq!(attempts(ended.assert(0, "exited"), "attempt"), Value::from_iter(11..=60));
    assert_eq!(
        (&ended.report()["flaky"], &ended.report()["restarts"]),
        (&json!(false), &json!(59))
    );
}

#[test]
fn a_crash_loop_ends_and_says_how_to_go_on() {
    let ended = Run::shell("--restart always --max-backoff 1ms", "exit 2").finish();
    ended.assert(2, "exited").assert_said("giving up after 10 failures in a row");
    assert_eq!(attempts(&ended, "finish")[9], "crash_loop");
}

#[test]
fn without_the_flags_the_child_sees_the_attempt_of_an_outer_run() {
    let mut run = Run::shell("", "echo $UNWEDGE_ATTEMPT");
    run.command.env("UNWEDGE_ATTEMPT", "7");
    let ended = run.finish();
    assert_eq!((ended.text(), attempts(&ended, "attempt")), ("7\n", json!([1])));
}

#[test]
fn a_program_that_cannot_be_started_is_not_retried_for_ever() {
    let flags = ["--restart", "always", "--max-restarts", "99", "--backoff", "0"];
    let never = Run::with(&flags).running(&["./missing"]).finish();
    assert_eq!(attempts(never.assert(127, "spawn_failed"), "finish"), json!(["cannot_start"]));

    let run = Run::with(&flags).running(&["./once"]);
    // A link, since a script that another test's fork still had open could not be executed.
    std::os::unix::fs::symlink("/bin/sh", run.folder.path().join("once")).unwrap();
    let gone = run.running(&["-c", "rm once"]).finish();
    assert_eq!(attempts(gone.assert(127, "spawn_failed"), "status"), json!([0, 127, 127, 127]));
    assert_eq!(gone.stderr.matches("cannot run \"./once\"").count(), 3, "{}", gone.stderr);
}

#[test]
fn sigterm_ends_the_wait_at_once_with_the_last_status() {
    let mut run = Run::shell(&format!("{LONG_WAIT} --drain-delay 50s"), "exit 3").start();
    run.await_event("\"restart\"");
    run.signal(Signal::TERM);
    run.await_exit();
    let ended = run.finish();
    ended.assert(3, "exited").assert_said("because unwedge received SIGTERM");
    assert_eq!(attempts(&ended, "finish"), json!(["stopped"]));
}

#[test]
fn a_child_that_fails_during_the_drain_delay_is_not_restarted() {
    let script = "for _ in $(seq 400); do [ -e go ] && exit 3; sleep 0.1; done";
    let flags = "--restart always --backoff 0 --drain-delay 50s --health-file health";
    let run = Run::shell(flags, script).start();
    run.await_event("healthy");
    run.signal(Signal::TERM);
    let health = || fs::read_to_string(run.folder.path().join("health")).unwrap_or_default();
    eventually("it drains", || health().contains("\"draining\":true"));
    fs::write(run.folder.path().join("go"), "").unwrap();
    assert_eq!(attempts(run.finish().assert(3, "exited"), "finish"), json!(["stopped"]));
}

#[test]
fn signals_reach_the_current_attempt_and_only_those_that_mean_stop_end_the_restarts() {
    for (signal, restarts) in [(Signal::USR1, 2), (Signal::INT, 1), (Signal::HUP, 1)] {
        let script = "[ $UNWEDGE_ATTEMPT = 2 ] || exit 1; echo up; exec sleep 50";
        let mut run = Run::shell("--restart failure --max-restarts 2 --backoff 0", script).start();
        assert_eq!(run.line(), "up");
        run.signal(signal);
        let ended = run.finish();
        assert_eq!(attempts(&ended, "signal")[1], signal.number());
        assert_eq!(ended.report()["restarts"], restarts, "{signal}");
    }
}

#[test]
fn between_attempts_a_reload_is_dropped_and_an_interrupt_is_obeyed() {
    let mut run = Run::shell(LONG_WAIT, "exit 3").start();
    run.await_event("\"restart\"");
    run.signal(Signal::HUP);
    run.signal(Signal::INT);
    assert_eq!(run.await_exit().signal(), Some(libc::SIGINT));
    run.finish().assert_said("because unwedge received SIGINT");
}

#[test]
fn a_reader_that_goes_ends_the_restarts() {
    let mut run = Run::shell(LONG_WAIT, "echo up").start();
    assert_eq!(run.line(), "up");
    run.await_event("\"restart\"");
    run.stdout = None;
    run.await_exit();
    run.finish().assert(0, "exited").assert_said("because nothing reads the output");
}

const TWICE: &str = "--restart always --max-restarts 1 --backoff 0";

#[test]
fn a_file_on_stdin_is_rewound_to_where_the_first_attempt_found_it() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"head\nbody\n").unwrap();
    file.seek(SeekFrom::Start(5)).unwrap();
    let mut run = Run::shell(TWICE, "cat");
    run.command.stdin(file);
    let ended = run.finish();
    assert_eq!(ended.text(), "body\nbody\n");
    assert!(!ended.stderr.contains("stdin"), "{}", ended.stderr);
}

#[test]
fn a_pipe_on_stdin_goes_on_from_where_it_was_and_that_is_said() {
    let mut run = Run::shell(TWICE, "read line; echo $line");
    run.command.stdin(Stdio::piped());
    let mut run = run.start();
    run.child.stdin.take().unwrap().write_all(b"one\ntwo\n").unwrap();
    assert_eq!(run.finish().assert_said("stdin is a pipe").text(), "one\ntwo\n");
}

#[test]
fn every_attempt_inherits_our_descriptors_and_may_close_its_stdout() {
    let job = "echo out $UNWEDGE_ATTEMPT; exec >&-; sleep 0.3; echo five $UNWEDGE_ATTEMPT >&5";
    let line = format!("exec {UNWEDGE} run {TWICE} -- sh -c '{job}' 5>&2");
    let output = detached("sh").args(["-c", &line]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.stdout, b"out 1\nout 2\n");
    assert!(said.contains("five 1\n") && said.contains("five 2\n"), "{said}");
}

#[test]
fn between_attempts_we_are_alive_and_unready_and_then_ready_again() {
    let script = "[ $UNWEDGE_ATTEMPT = 1 ] || exec sleep 50";
    let check = |run: &Running, ready: &[&str]| {
        let mut command = detached(UNWEDGE);
        command.current_dir(&run.folder).args(["check", "health"]).args(ready);
        command.output().unwrap().status.success()
    };
    let waiting = Run::shell(&format!("{LONG_WAIT} --health-file health"), script).start();
    waiting.await_event("\"restart\"");
    eventually("it is alive and unready", || {
        check(&waiting, &[]) && !check(&waiting, &["--ready"])
    });

    let restarted = Run::shell(&format!("{TWICE} --health-file health"), script).start();
    restarted.await_event("\"restart\"");
    eventually("it is ready", || check(&restarted, &["--ready"]));
    for run in [waiting, restarted] {
        run.signal(Signal::TERM);
        run.finish();
    }
}

#[test]
fn a_journal_replays_every_attempt_and_what_followed_it() {
    let ended = Run::shell(&format!("{TWICE} --journal journal"), "exit 3").finish();
    let replay = |flags: &[&str]| {
        let output =
            detached(UNWEDGE).arg("replay").args(flags).arg(ended.path("journal")).output();
        let output = output.unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let text = replay(&[]);
    for words in ["(failed): a restart in 0ms", "no restart (max restarts)", "decision matches"] {
        assert!(text.contains(words), "{text}");
    }
    let lines = replay(&["--json"]);
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let restarts = lines.filter(|line| line["event"] == "restart");
    let found = restarts.map(|line| json!([line["attempt"], line["delay_ms"], line["finish"]]));
    assert_eq!(Value::from_iter(found), json!([[1, 0, null], [2, null, "max_restarts"]]));
}

/// Our resident KiB, descriptors, threads and children, at each of these attempts.
fn footprints(at: [u32; 2]) -> [[u64; 4]; 2] {
    let script = format!("case $UNWEDGE_ATTEMPT in {}|{}) echo up; read _;; esac", at[0], at[1]);
    let flags = format!("--restart always --max-restarts {} --backoff 0 --ci", at[1] - 1);
    let mut run = Run::shell(&format!("{flags} --deadline 50s --journal journal"), &script);
    run.command.stdin(Stdio::piped());
    let mut run = run.start();
    let mut stderr = run.child.stderr.take().unwrap();
    let said = std::thread::spawn(move || stderr.read_to_end(&mut Vec::new()));
    let folder = format!("/proc/{}", run.child.id());
    let footprints = at.map(|_| {
        assert_eq!(run.line(), "up");
        let count = |name| fs::read_dir(format!("{folder}/{name}")).unwrap().count() as u64;
        let children = || {
            let tasks = fs::read_dir(format!("{folder}/task")).unwrap().flatten();
            let lists = tasks.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
            lists.map(|list| list.split_whitespace().count() as u64).sum()
        };
        // The last attempt's keeper and writers take a moment to go.
        std::thread::sleep(std::time::Duration::from_secs(2));
        let status = fs::read_to_string(format!("{folder}/status")).unwrap();
        let resident = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
        let footprint = [resident.parse().unwrap(), count("fd"), count("task"), children()];
        run.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        footprint
    });
    assert_eq!(run.finish().assert(0, "exited").report()["restarts"], at[1] - 1);
    said.join().unwrap().unwrap();
    footprints
}

#[test]
#[ignore = "takes a minute"]
fn ten_thousand_restarts_leave_memory_descriptors_threads_and_children_flat() {
    let [early, late] = footprints([500, 10_001]);
    println!("KiB, descriptors, threads and children: {early:?} and then {late:?}");
    assert_eq!(early[1..], late[1..]);
    // A leak of 32 bytes a restart would exceed this.
    assert!(late[0] < early[0] + 256, "{early:?} and then {late:?}");
}
