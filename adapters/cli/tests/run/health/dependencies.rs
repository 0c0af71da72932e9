//! `--require` and `--optional`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::json;
use unwedge_tests::eventually;

use super::{PATIENCE, await_reason, check, end, get, listener, vacant};
use crate::harness::Run;

/// Answers the first request with 200, and passes on its request line.
fn answer_once(listener: TcpListener) -> Receiver<String> {
    let (tell, told) = mpsc::channel();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
        tell.send(head[0].clone())
    });
    told
}

#[test]
fn shared_dependencies_that_are_down_or_hang_are_reported_and_gate_nothing() {
    let (address, down, hanging) = (vacant(), vacant(), listener());
    let flags = format!(
        "--health-addr {address} --health-file health --require own=sqlite::memory: \
         --optional db=postgres://app:hunter2@{down}/app --optional cache=redis://:hunter2@{}",
        hanging.local_addr().unwrap()
    );
    let run = Run::shell(&flags, "exec sleep 50").start();
    let checks = json!({"own": "not_configured", "db": "unreachable", "cache": "unreachable"});
    let body = json!({"status": "ready", "service": "sh", "checks": checks});
    assert_eq!(await_reason(address, None), (200, body));
    eventually("the file is ready", || check(&run, "health --ready").0 == 0);

    let ended = end(run);
    ended.assert_said("`db` is unreachable: cannot connect");
    let records = ["report", "events", "health"].map(|name| ended.file(name)).concat();
    assert!(!(records + &ended.stderr).contains("hunter2"));
}

#[test]
fn a_required_dependency_gates_readiness_and_never_liveness() {
    let (address, dependency) = (vacant(), vacant());
    let flags =
        format!("--health-addr {address} --health-file health --require db=tcp://{dependency}");
    let run = Run::shell(&flags, "exec sleep 50").start();
    let body = json!({"status": "degraded", "service": "sh", "checks": {"db": "unreachable"}});
    assert_eq!(await_reason(address, None), (503, body));
    eventually("the file says why", || check(&run, "health --ready").1.contains("dependency"));
    assert_eq!((get(address, "/livez").0, check(&run, "health").0), (200, 0));

    let _up = TcpListener::bind(dependency).unwrap();
    eventually("the file is ready", || check(&run, "health --ready").0 == 0);
    assert_eq!(get(address, "/readyz").0, 200);
    end(run).assert_said("`db` is reachable again");
}

#[test]
fn only_a_distant_host_is_reached_through_the_proxy() {
    let (address, proxy, nearby) = (vacant(), listener(), listener());
    // No label may be this long, so the name could never be looked up.
    let distant = format!("http://{}.invalid/up", "x".repeat(70));
    let flags = format!(
        "--health-addr {address} --require far={distant} --require near=http://{}/up",
        nearby.local_addr().unwrap()
    );
    let mut run = Run::shell(&flags, "exec sleep 50");
    run.command.env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    run.command.env_remove("NO_PROXY").env_remove("no_proxy");
    let (proxied, direct, run) = (answer_once(proxy), answer_once(nearby), run.start());

    run.await_event("healthy");
    assert_eq!(get(address, "/readyz").1["checks"], json!({"far": "ok", "near": "ok"}));
    assert_eq!(proxied.recv_timeout(PATIENCE).unwrap(), format!("GET {distant} HTTP/1.1"));
    assert_eq!(direct.recv_timeout(PATIENCE).unwrap(), "GET /up HTTP/1.1");
    end(run);
}

/// Asks a client for its password in clear, and passes on its startup message and that password.
fn ask_password(listener: TcpListener) -> Receiver<String> {
    let (tell, told) = mpsc::channel();
    thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let message = |tag: usize| {
            let mut head = [0; 5];
            (&stream).read_exact(&mut head[1 - tag..]).unwrap();
            let [_, length @ ..] = head;
            let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
            (&stream).read_exact(&mut body).unwrap();
            String::from_utf8(body).unwrap().replace('\0', " ")
        };
        let startup = message(0);
        (&stream).write_all(b"R\0\0\0\x08\0\0\0\x03").unwrap();
        tell.send(startup + &message(1))
    });
    told
}

#[test]
fn what_a_postgres_url_leaves_out_or_empty_comes_from_libpqs_variables() {
    let (address, server) = (vacant(), listener());
    let flags = format!("--health-addr {address} --optional db=postgresql://app:@/shop");
    let mut run = Run::shell(&flags, "exec sleep 50");
    let place = server.local_addr().unwrap();
    run.command.env("PGHOST", place.ip().to_string()).env("PGPORT", place.port().to_string());
    run.command.envs([("PGPASSWORD", "hunter2"), ("PGUSER", "other"), ("PGSSLMODE", "disable")]);
    let (login, run) = (ask_password(server), run.start());

    await_reason(address, None);
    let login = login.recv_timeout(PATIENCE).unwrap();
    assert!(login.contains("user app database shop") && login.ends_with("hunter2 "), "{login}");
    end(run);
}
