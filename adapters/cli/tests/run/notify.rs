//! `--notify` and `--watchdog`, with the fixture and with real clients.

use std::thread::sleep;
use std::time::Duration;

use unwedge_driver::Signal;

use crate::harness::Run;

#[test]
fn a_ready_service_owes_nothing() {
    let ended = Run::fixture(
        "--notify --progress-timeout 1s",
        "print-variable WATCHDOG_USEC notify READY=1 sleep 2",
    )
    .finish();
    ended.assert(0, "exited");
    assert_eq!(ended.text(), "unset\n");
    assert_eq!(ended.events("health"), ["starting", "healthy"]);
}

#[test]
fn a_missed_heartbeat_is_stuck_whatever_the_output() {
    let script = "print-variable WATCHDOG_USEC notify READY=1,STATUS=serving tick 0.1 400";
    let ended = Run::fixture("--watchdog 500ms", script).finish();
    ended.assert(124, "stuck").assert_said("WATCHDOG=1").assert_said("last status: serving");
    assert!(ended.text().starts_with("500000\n"));
}

#[test]
fn a_service_that_declares_itself_stuck_is_not_told_to_raise_a_watchdog_that_it_lacks() {
    let ended = Run::fixture("--notify", "notify READY=1 notify WATCHDOG=trigger hang").finish();
    ended.assert(124, "stuck").assert_said("WATCHDOG=trigger");
    assert!(!ended.stderr.contains("raise"), "{}", ended.stderr);
}

#[test]
fn the_socket_is_a_path_that_is_cleaned_up() {
    let ended = Run::shell("--notify", r#"test -S "$NOTIFY_SOCKET" && printf %s "$NOTIFY_SOCKET""#)
        .finish();
    ended.assert(0, "exited");
    assert!(!std::path::Path::new(ended.text()).parent().unwrap().exists());
}

#[test]
fn the_socket_goes_even_if_we_are_killed() {
    let mut run = Run::fixture("--notify", "print-variable NOTIFY_SOCKET hang").start();
    let socket = std::path::PathBuf::from(run.line());
    assert!(socket.exists());
    run.signal(Signal::KILL);
    run.await_exit();
    unwedge_tests::eventually("its folder is gone", || !socket.parent().unwrap().exists());
}

#[test]
#[ignore = "needs systemd-notify"]
fn systemd_notify_is_heard_and_never_kept_waiting() {
    // It waits 5 s for each barrier and then fails, which would end this script early.
    let script = "set -e; systemd-notify --ready --status=up
        for i in $(seq 15); do systemd-notify WATCHDOG=1; sleep 0.2; done; echo done; sleep 50";
    let ended = Run::shell("--watchdog 2s", script).finish();
    ended.assert(124, "stuck").assert_said("last status: up");
    assert_eq!(ended.text(), "done\n");
    assert_eq!(ended.report()["limit"], "watchdog");
}

#[test]
#[ignore = "needs redis-server"]
fn redis_becomes_ready_needs_no_heartbeat_and_stops_cleanly() {
    let redis =
        ["redis-server", "--supervised", "systemd", "--port", "0", "--unixsocket", "socket"];
    let run = Run::with(&["--notify", "--pong-timeout", "200ms", "--deadline", "50s"])
        .running(&redis)
        .start();
    run.await_event("healthy");
    sleep(Duration::from_secs(1));
    run.signal(Signal::TERM);
    let ended = run.finish();
    ended.assert(0, "cancelled");
    assert_eq!(ended.events("health"), ["starting", "healthy"]);
}
