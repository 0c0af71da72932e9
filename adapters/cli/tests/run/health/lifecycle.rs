//! Alive and ready, from the child's start to its removal.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use unwedge_driver::Signal;
use unwedge_tests::eventually;

use super::{await_reason, check, end, get, vacant};
use crate::harness::Run;

#[test]
fn a_child_that_has_not_announced_itself_is_alive_and_unready() {
    let address = vacant();
    let mut run = Run::fixture(&format!("--notify --health-addr {address}"), "say up hang").start();
    assert_eq!(run.line(), "up");
    run.await_event("starting");
    assert_eq!(get(address, "/readyz").1["reason"], "not_serving");
    assert_eq!(get(address, "/livez").0, 200);
    end(run).assert(143, "cancelled");
}

#[test]
fn a_service_with_no_work_stays_alive_and_ready() {
    let address = vacant();
    let run = Run::shell(&format!("--health-addr {address}"), "exec sleep 50").start();
    await_reason(address, None);
    sleep(Duration::from_secs(6));
    assert_eq!(get(address, "/livez"), (200, json!({"status": "alive", "service": "sh"})));
    assert_eq!(get(address, "/readyz").0, 200);
    end(run).assert(143, "cancelled");
}

#[test]
fn a_child_that_has_exited_is_unready_while_its_last_output_waits_for_a_reader() {
    let address = vacant();
    let script = "until [ -e go ]; do sleep 0.1; [ $((n += 1)) = 500 ] && exit; done; seq 20000";
    let run = Run::shell(&format!("--health-addr {address}"), script).start();
    await_reason(address, None);
    std::fs::write(run.folder.path().join("go"), "").unwrap();
    assert_eq!(await_reason(address, Some("not_serving")).0, 503);
    assert!(run.finish().assert(0, "exited").text().ends_with("\n20000\n"));
}

#[test]
fn a_stuck_child_that_is_being_removed_is_alive_and_unready() {
    let address = vacant();
    let flags = format!("--health-addr {address} --progress-timeout 2s --grace 40s");
    let mut run = Run::fixture(&flags, "ignore TERM say up hang").start();
    assert_eq!(run.line(), "up");
    run.await_event("terminate");
    assert_eq!(await_reason(address, Some("not_serving")).0, 503);
    assert_eq!(get(address, "/livez").0, 200);
    run.signal(Signal::TERM);
    await_reason(address, Some("draining"));
    end(run).assert(124, "stuck");
}

#[test]
fn sigterm_is_unready_at_once_and_alive_until_a_second_one_kills() {
    let address = vacant();
    let flags = format!("--health-addr {address} --health-file health --drain-delay 40s");
    let run = Run::shell(&flags, "exec sleep 50").start();
    assert_eq!(await_reason(address, None).0, 200);
    run.signal(Signal::TERM);
    assert_eq!(await_reason(address, Some("draining")).0, 503);
    eventually("the file says so", || check(&run, "health --ready").1.contains("draining"));
    assert_eq!((get(address, "/livez").0, check(&run, "health").0), (200, 0));
    assert_eq!(end(run).assert(137, "cancelled").events("step"), ["kill"]);
}

#[test]
fn the_ladder_runs_after_the_drain_delay() {
    let mut run = Run::fixture("--drain-delay 1s", "say up hang").start();
    assert_eq!(run.line(), "up");
    let asked = Instant::now();
    assert_eq!(end(run).assert(143, "cancelled").events("step"), ["terminate"]);
    assert!(asked.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_child_that_exits_during_the_delay_is_not_waited_for() {
    let address = vacant();
    let flags = format!("--health-addr {address} --drain-delay 1h");
    let mut run =
        Run::shell(&flags, "for _ in $(seq 400); do [ -e go ] && exit 3; sleep 0.1; done").start();
    await_reason(address, None);
    run.signal(Signal::TERM);
    await_reason(address, Some("draining"));
    std::fs::write(run.folder.path().join("go"), "").unwrap();
    assert_eq!(run.await_exit().code(), Some(3));
}
