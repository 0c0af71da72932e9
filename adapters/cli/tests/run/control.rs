//! `--control`.

use unwedge_driver::Signal;

use crate::harness::Run;

#[test]
fn a_worker_that_exits_after_its_result_has_its_own_status() {
    let ended = Run::fixture("--control", "worker result completed fine exit 3").finish();
    ended.assert(3, "exited");
    assert_eq!(ended.report()["result"], "fine");
}

#[test]
fn a_worker_that_lingers_after_its_result_is_removed_with_status_0() {
    let flags = "--control --cancel-grace 200ms";
    Run::fixture(flags, "worker result completed fine hang").finish().assert(0, "completed");
    Run::fixture(flags, "worker result failed sorry hang").finish().assert(123, "completed");
}

#[test]
fn the_user_is_told_that_a_worker_for_a_pool_will_get_no_jobs() {
    let flags = "--control --progress-timeout 2s --busy-limit 2s";
    let ended = Run::fixture(flags, "take-jobs").finish();
    ended.assert(124, "stuck").assert_said("waits for jobs, which --control never sends");
}

#[test]
fn garbage_is_a_protocol_error() {
    let ended = Run::fixture("--control", "wire 474554202f20485454502f312e310d0a hang").finish();
    ended.assert(124, "protocol_error").assert_said("did not begin with an unwedge Hello");
}

#[test]
fn a_worker_that_closes_its_channel_and_stays_is_dead() {
    let ended = Run::shell(
        "--control --cancel-grace 200ms",
        r#"eval "exec $UNWEDGE_CONTROL_FD>&-"; sleep 50"#,
    )
    .finish();
    ended.assert(124, "dead").assert_said("closed its control channel");
}

#[test]
fn a_child_that_never_says_hello_is_stuck_at_the_startup_timeout() {
    let ended = Run::fixture("--control --startup-timeout 500ms", "tick 0.1 400").finish();
    ended.assert(124, "stuck").assert_said("has not said Hello");
}

#[test]
fn an_idle_worker_that_freezes_is_told_of_the_limit_that_lapsed() {
    let flags = "--control --pong-timeout 1s --cancel-grace 0";
    let ended = Run::fixture(flags, "worker idle raise STOP").finish();
    ended.assert(124, "stuck").assert_said("is stuck: no pong").assert_said("raise --pong-timeout");
}

#[test]
fn sigterm_reaches_a_worker_as_cancel() {
    let mut run =
        Run::fixture("--control", "worker say up await-cancel result cancelled bye exit 9").start();
    assert_eq!(run.line(), "up");
    run.signal(Signal::TERM);
    let ended = run.finish();
    ended.assert(9, "cancelled");
    assert_eq!(ended.events("step"), ["cancel"]);
}

#[test]
#[ignore = "needs python3"]
fn the_python_example_is_a_worker() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/worker.py");
    let ended = Run::with(&["--control"]).running(&["python3", example]).finish();
    ended.assert(0, "exited");
    assert_eq!(ended.report()["ending"], "completed");

    let run = Run::with(&["--control"]).running(&["python3", example]).start();
    run.await_event("healthy");
    run.signal(Signal::TERM);
    let ended = run.finish();
    assert_eq!(ended.report()["ending"], "cancelled");
    assert_eq!(ended.events("step"), ["cancel"]);
}
