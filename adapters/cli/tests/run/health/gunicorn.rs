//! An unmodified gunicorn with two threads, which its own arbiter takes for healthy throughout.

use std::io::Read;
use std::net::{Shutdown, SocketAddr, TcpStream};

use serde_json::json;
use unwedge_tests::{eventually, is_gone};

use super::{await_reason, end, send, vacant};
use crate::harness::{Run, Running};

const APP: &str = include_str!("gunicorn_app.py");

/// The run, once it is ready, and the server's address.
fn serve() -> (Running, SocketAddr) {
    let (address, health) = (vacant(), vacant());
    let flags = format!(
        "--alive http://{address}/ --health-addr {health} --life-timeout 3s --restart stuck \
         --max-restarts 1 --backoff 100ms --kill-mode mixed --grace 2s --deadline 55s \
         --die-with-parent"
    );
    let server = format!("exec gunicorn --bind {address} --threads 2 --access-logfile - app:app");
    let mut run = Run::shell(&flags, &server);
    // Newer releases keep a control socket there.
    run.command.env("HOME", run.folder.path()).env_remove("XDG_RUNTIME_DIR");
    std::fs::write(run.folder.path().join("app.py"), APP).unwrap();
    let run = run.start();
    await_reason(health, None);
    (run, address)
}

/// The number of the attempt that answered, if one did.
fn attempt(mut request: TcpStream) -> Option<u32> {
    let mut response = String::new();
    request.shutdown(Shutdown::Write).and_then(|()| request.read_to_string(&mut response)).ok()?;
    response.split_once("\r\n\r\n")?.1.parse().ok()
}

#[test]
#[ignore = "needs gunicorn"]
fn one_whose_threads_deadlock_is_replaced() {
    let (run, address) = serve();
    assert_eq!(attempt(send(address, "/").unwrap()), Some(1));
    let requests = ["/lock/0", "/lock/1"].map(|path| send(address, path).unwrap());
    assert_eq!(requests.map(attempt), [None, None]);
    eventually("the next answers", || send(address, "/").ok().and_then(attempt) == Some(2));

    let ended = end(run);
    ended.assert(0, "cancelled").assert_said("was stuck on attempt 1 of 2; restarting");
    ended.assert_said("2 other threads of gunicorn[");
    let first = &ended.report()["attempts"][0];
    assert_eq!((&first["cause"], &first["limit"]), (&json!("stuck"), &json!("pong_timeout")));
    let events = ended.file("events");
    let stuck = events.lines().find(|line| line.contains("\"health\":\"stuck\"")).unwrap();
    let stuck: serde_json::Value = serde_json::from_str(stuck).unwrap();
    let tree = stuck["evidence"]["tree"].as_array().unwrap();
    assert_eq!(tree.len(), 2, "the arbiter and its worker");
    assert!(tree.iter().all(|member| is_gone(member["pid"].as_u64().unwrap() as u32)));
}

#[test]
#[ignore = "needs gunicorn"]
fn one_that_is_saturated_for_four_life_timeouts_is_left_to_finish() {
    let (run, address) = serve();
    let requests = [(); 4].map(|()| send(address, "/compute/6").unwrap());
    assert_eq!(requests.map(attempt), [Some(1); 4]);
    assert_eq!(attempt(send(address, "/").unwrap()), Some(1));

    let ended = end(run);
    assert_eq!(ended.assert(0, "cancelled").report()["restarts"], 0);
    assert_eq!(ended.events("health")[..3], ["starting", "healthy", "busy"]);
}
