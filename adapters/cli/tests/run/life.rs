//! A silent command with no CPU of its own is alive by its traffic, its files, its input, and the
//! work that others do for it. What only looks like those is not life.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::harness::{Ended, Run};
use crate::outsider::Outsider;

/// Each working command here is silent for twice this timeout, or more.
const LIMITS: &str = "--progress-timeout 2s --busy-limit 30s";

#[track_caller]
fn assert_spared(ended: &Ended) {
    ended.assert(0, "exited");
    assert!(ended.events("health").contains(&"busy".into()), "it was never past its timeout");
}

#[track_caller]
fn assert_removed_for_silence(ended: &Ended) {
    ended.assert(124, "stuck");
    assert_ne!(ended.report()["limit"], "busy_limit", "{}", ended.stderr);
}

/// Runs the fixture's `script` beside an outsider.
fn beside(first: &str, then: &str, script: &str) -> Ended {
    let run = Run::fixture(LIMITS, script);
    let _outsider = Outsider::start(&run.folder, first, then);
    run.finish()
}

/// Runs a script of bash's with a journal. Its `pause` starts no process, which on a slow machine
/// would be life by itself.
fn pausing(script: &str) -> Run {
    let script = format!("mkfifo never; pause() {{ ! read -t 0.5 <>never; }}; {script}");
    let flags: Vec<_> = LIMITS.split(' ').chain(["--journal", "journal"]).collect();
    Run::with(&flags).running(&["bash", "-c", &script])
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs the counters of sockets")]
fn a_slow_download_is_life() {
    assert_spared(&beside("listen port", "accept pour 50000 5", "connect port sip 500000"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs the counters of sockets")]
fn an_upload_that_lies_in_the_servers_queue_is_life_while_the_server_reads_it() {
    let script = "connect port pour 10000000 0.05 sleep 5";
    assert_spared(&beside("listen port", "accept sip 100000", script));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs the counters of sockets")]
fn keep_alive_chatter_is_not() {
    assert_removed_for_silence(&beside(
        "listen port",
        "accept pour 200 50",
        "connect port sip 9000",
    ));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs the counters of sockets")]
fn bytes_that_nobody_reads_are_not_in_either_direction() {
    assert_removed_for_silence(&beside("listen port", "accept pour 8000 50", "connect port hang"));
    assert_removed_for_silence(&beside("listen port", "accept hang", "connect port pour 8000 50"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn a_file_that_grows_by_a_few_bytes_is_life() {
    assert_spared(&Run::fixture(LIMITS, "append job.log 5").finish());
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn so_is_one_that_is_opened_for_each_line() {
    let ended = pausing("for i in {1..10}; do echo step $i >>job.log; pause; done").finish();
    assert_spared(&ended);
    assert!(last_inspection(&ended)["appended"].as_u64() > Some(0));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn so_is_one_that_each_of_many_short_lived_children_holds_open() {
    let ended =
        pausing("for i in {1..32}; do (echo step $i; ! read -t 0.15 <>never) >>job.log; done");
    let ended = ended.finish();
    assert_spared(&ended);
    assert!(last_inspection(&ended)["appended"].as_u64() > Some(0));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn so_are_many_small_files() {
    let script = "for i in {1..10}; do for j in {1..8}; do echo ok >$i.$j; done; pause; done";
    assert_spared(&pausing(script).finish());
}

#[test]
fn a_log_that_it_has_open_and_another_program_fills_is_not() {
    let script = "append job.log 0.1 hang";
    assert_removed_for_silence(&beside("", "append job.log 50", script));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn input_that_trickles_in_is_life() {
    let mut run = Run::shell(LIMITS, "exec sort >/dev/null");
    run.command.stdin(Stdio::piped());
    let mut running = run.start();
    let mut stdin = running.child.stdin.take().unwrap();
    for _ in 0..25 {
        stdin.write_all(b"row\n").unwrap();
        std::thread::sleep(Duration::from_millis(200));
    }
    drop(stdin);
    assert_spared(&running.finish());
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn so_is_input_that_waits_in_the_pipe_and_is_taken_slowly() {
    let mut run = pausing("while read x; do pause; done");
    run.command.stdin(Stdio::piped());
    let mut running = run.start();
    running.child.stdin.take().unwrap().write_all(&b"row\n".repeat(10)).unwrap();
    let ended = running.finish();
    assert_spared(&ended);
    assert!(last_inspection(&ended)["piped"].as_u64() > Some(0));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs to see what a thread waits for")]
fn the_work_of_a_locks_holder_and_of_its_descendants_is_life() {
    assert_spared(&beside("flock lock", "compute 5", "flock lock"));
    assert_spared(&beside("lockf lock", "fork [ compute 5 ] sleep 5", "lockf lock"));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs to see what a thread waits for")]
fn so_is_that_of_a_pipes_writer() {
    let mut run = Run::shell(LIMITS, "exec cat");
    let mut writer = Outsider::start(&run.folder, "", "compute 5");
    run.command.stdin(writer.0.stdout.take().unwrap());
    assert_spared(&run.finish());
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs to see what a thread waits for")]
fn so_is_that_of_a_server_with_one_client_even_after_it_has_acknowledged_the_request() {
    for address in ["port", "server.sock"] {
        let script = format!("connect {address} send receive receive");
        assert_spared(&beside(
            &format!("listen {address}"),
            "accept receive send compute 5 send",
            &script,
        ));
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs to see what a thread waits for")]
fn a_shared_server_counts_while_our_request_is_unanswered() {
    for address in ["port", "server.sock"] {
        let run = Run::fixture(LIMITS, &format!("connect {address} send receive"));
        let listen = format!("listen {address}");
        let _server = Outsider::start(&run.folder, &listen, "accept accept receive compute 5 send");
        let _other = Outsider::start(&run.folder, &format!("connect {address}"), "hang");
        assert_spared(&run.finish());
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs to see what a thread waits for")]
fn a_shared_server_that_has_answered_does_not_however_busy_it_is() {
    for address in ["port", "server.sock"] {
        let run = Run::fixture(LIMITS, &format!("connect {address} send receive receive"));
        let listen = format!("fork [ compute 12 ] sleep 1 listen {address}");
        let mut server = Outsider::start(&run.folder, &listen, "echo-to-all");
        let _other =
            Outsider::start(&run.folder, &format!("connect {address} send receive"), "hang");
        let ended = run.finish();
        assert_removed_for_silence(&ended);
        let other_end = &ended.report()["evidence"]["diagnosis"]["waits"][0]["others"][0];
        assert_eq!(
            (&other_end["state"], &other_end["works_for_tree"]),
            (&"busy".into(), &false.into())
        );
        server.assert_unharmed();
    }
}

#[test]
fn a_busy_client_is_no_life_for_a_server_that_waits_for_it() {
    let script = "listen port accept receive";
    assert_removed_for_silence(&beside("", "connect port compute 50", script));
}

#[test]
fn a_busy_caller_that_holds_stdin_open_is_not_life() {
    let mut run = Run::shell(LIMITS, "exec cat");
    run.command.stdin(Stdio::piped());
    let mut running = run.start();
    while running.child.try_wait().unwrap().is_none() {}
    let ended = running.finish();
    assert_removed_for_silence(&ended);
    ended.assert_said("waits to read stdin").assert_said("which started this command and is busy");
}

#[test]
fn a_watched_process_keeps_it_alive_until_the_busy_limit_and_is_never_signalled() {
    let mut worker = Outsider::start("/", "", "compute 50");
    let flags = format!("--progress-timeout 2s --busy-limit 5s --watch-pid {}", worker.pid());
    let ended = Run::fixture(&flags, "hang").finish();
    ended.assert(124, "stuck");
    assert_eq!(ended.report()["limit"], "busy_limit");
    worker.assert_unharmed();
}

#[test]
fn a_watched_process_that_does_not_exist_is_refused_before_the_command_starts() {
    for pid in ["2147483647", "0", "-1", "init"] {
        let ended = Run::shell(&format!("--watch-pid {pid}"), "touch started").finish();
        assert_eq!(ended.status.code(), Some(125));
        assert!(!ended.assert_said("--watch-pid").path("started").exists());
    }
}

#[test]
fn a_change_anywhere_below_any_progress_folder_is_progress() {
    let flags = "--progress-timeout 2s --busy-limit 2s --progress-file never --progress-file out";
    let script =
        "mkdir -p out/a/b; for i in 1 2 3 4 5 6 7 8; do echo >>out/a/b/part; sleep 0.5; done";
    Run::shell(flags, script).finish().assert(0, "exited");
}

#[test]
fn a_progress_folder_that_holds_our_own_records_is_refused() {
    let ended = Run::shell("--progress-file .", "true").finish();
    assert_eq!(ended.assert_said("--events is inside --progress-file").status.code(), Some(125));
}

#[test]
fn after_its_work_it_may_rest_for_a_whole_progress_timeout_unless_a_life_timeout_is_given() {
    let script = "compute 5 sleep 11";
    let strict = Run::fixture("--progress-timeout 14s --life-timeout 2s", script).start();
    assert_spared(&Run::fixture("--progress-timeout 14s", script).finish());
    strict.finish().assert(124, "stuck");
}

#[test]
fn the_life_timeout_is_the_pong_timeout_under_a_flag_and_a_variable_of_its_own() {
    let ended = Run::shell("--progress-timeout 1s --life-timeout 2s", "true").finish();
    assert_eq!(ended.assert_said("--life-timeout").status.code(), Some(125));
    let mut run = Run::shell("--progress-timeout 1s", "true");
    run.command.env("UNWEDGE_LIFE_TIMEOUT", "2s");
    assert_eq!(run.finish().assert_said("UNWEDGE_LIFE_TIMEOUT").status.code(), Some(125));
    let both = Run::shell("--life-timeout 1s --pong-timeout 2s", "true").finish();
    assert_eq!(both.assert_said("--pong-timeout").status.code(), Some(125));
}

/// The totals of the last inspection in the run's journal, which must also verify.
fn last_inspection(ended: &Ended) -> serde_json::Value {
    let mut replay = crate::harness::detached(crate::harness::UNWEDGE);
    let output = replay.args(["replay", "--json"]).arg(ended.path("journal")).output().unwrap();
    assert!(output.status.success());
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    let mut events = lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    events.rfind(|event| event["input"] == "inspection").unwrap()
}
