//! `--alive`, with a server whose answers the test gives.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;
use unwedge_tests::{eventually, is_gone};

use super::{await_reason, end, get, listener, vacant};
use crate::harness::{Run, UNWEDGE, detached};

const BURN: &str = "end=$(($(date +%s) + 50)); while [ $(date +%s) -lt $end ]; do :; done";

/// The next probe, whose request has been read.
pub fn next_probe(server: &TcpListener) -> TcpStream {
    server.set_nonblocking(true).unwrap();
    let mut probe = None;
    eventually("a probe comes", || {
        probe = server.accept().ok();
        probe.is_some()
    });
    let (probe, _) = probe.unwrap();
    BufReader::new(&probe).lines().map_while(Result::ok).find(String::is_empty);
    probe
}

pub fn reply(mut probe: TcpStream, status: u16) {
    // A probe that has been given up is closed.
    let _ = write!(probe, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n");
}

fn probing(server: &TcpListener, flags: &str, script: &str) -> Run {
    Run::shell(&format!("--alive http://{}/ {flags}", server.local_addr().unwrap()), script)
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a subreaper")]
fn the_death_of_a_probes_keeper_leaves_the_server_alone() {
    // The probe's parent is its keeper.
    let probe = "exec:if mkdir once; then echo $$ >pid; sleep 0.5; kill -KILL $PPID; exec sleep 50; fi; touch again";
    let server = "for i in $(seq 500); do [ -e again ] && exit 7; echo up; sleep 0.1; done";
    let run = Run::with(&["--alive", probe, "--life-timeout", "6s"]).running(&["sh", "-c", server]);
    let ended = run.finish();
    let probe = ended.assert(7, "exited").file("pid").trim().parse().unwrap();
    eventually("the probe is gone", || is_gone(probe));
}

#[test]
fn it_is_unready_until_it_answers_and_stuck_once_it_neither_answers_nor_works() {
    let (server, health) = (listener(), vacant());
    let flags = format!("--life-timeout 2s --health-addr {health} --journal journal");
    let run = probing(&server, &flags, "exec sleep 50").start();
    reply(next_probe(&server), 503);
    let second = next_probe(&server);
    assert_eq!(get(health, "/readyz").1["reason"], "not_serving");
    reply(second, 200);
    assert_eq!(await_reason(health, None).0, 200);

    let ended = run.finish();
    ended.assert(124, "stuck").assert_said("is stuck: no answer for ");
    assert_eq!(ended.events("health"), ["starting", "healthy", "stuck"]);
    assert_eq!(ended.report()["limit"], "pong_timeout");

    let replay = |flags: &[&str]| {
        let mut command = detached(UNWEDGE);
        let output = command.arg("replay").args(flags).arg(ended.path("journal")).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let (recorded, lenient) = (replay(&[]), replay(&["--life-timeout", "1h"]));
    assert!(
        recorded.contains("probed command") && recorded.contains("no answer for"),
        "{recorded}"
    );
    assert!(lenient.contains("healthy") && !lenient.contains("stuck "), "{lenient}");
}

#[test]
fn one_that_works_is_busy_and_its_late_answer_to_the_oldest_probe_counts() {
    let server = listener();
    let run = probing(&server, "--life-timeout 1500ms", BURN).start();
    reply(next_probe(&server), 200);
    run.await_event("healthy");
    let waiting = Vec::from_iter((0..8).map(|_| next_probe(&server)));
    run.await_event("busy");
    reply(waiting.into_iter().next().unwrap(), 200);
    let events = || fs::read_to_string(run.folder.path().join("events")).unwrap();
    eventually("it is healthy again", || events().matches("\"healthy\"").count() == 2);
    let health = end(run).assert(143, "cancelled").events("health");
    assert_eq!(health[..4], ["starting", "healthy", "busy", "healthy"]);
}

#[test]
fn the_busy_limit_ends_one_that_works_and_never_answers_again() {
    let server = listener();
    let mut run = probing(&server, "--service --life-timeout 1s --busy-limit 4s", BURN);
    run.command.env("UNWEDGE_PROGRESS_TIMEOUT", "1h");
    let run = run.start();
    reply(next_probe(&server), 200);
    let ended = run.finish();
    ended.assert(124, "stuck").assert_said("busy with no answer for 4");
    assert_eq!(ended.report()["limit"], "busy_limit");
}

#[test]
fn a_wrong_address_is_named_at_the_startup_timeout_without_its_password() {
    let flags = format!("--alive http://u:hunter2@{}/ --startup-timeout 2s", vacant());
    let ended = Run::shell(&flags, "exec sleep 50").finish();
    ended.assert(124, "stuck").assert_said("it has not answered --alive within 2s");
    ended.assert_said("last probe: cannot connect").assert_said("check that --alive passes");
    let why = ended.report()["evidence"]["probe_error"].clone();
    assert!(why.as_str().unwrap().contains("refused"), "{why}");
    assert!(!(ended.file("report") + &ended.stderr).contains("hunter2"));
}

#[test]
fn a_command_can_be_the_probe_and_each_attempt_must_answer_afresh() {
    let probe = r"exec:rm answer 2>/dev/null || { printf 'no \033[2Jluck\n' >&2; exit 3; }";
    let flags = ["--alive", probe, "--life-timeout", "2s", "--retries", "1", "--backoff", "0"];
    let ended = Run::with(&flags).running(&["sh", "-c", "touch answer; exec sleep 50"]).finish();
    ended
        .assert(124, "stuck")
        .assert_said(r"last probe: it exited with status 3: no \u{1b}[2Jluck");
    assert_eq!(ended.events("health"), [["starting", "healthy", "stuck"]; 2].concat());
    assert_eq!((ended.text(), &ended.report()["restarts"]), ("", &json!(1)));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs the programs of Linux")]
fn commands_that_hang_are_few_and_nothing_that_they_started_outlasts_us() {
    let probe = "exec:setsid sleep 50 & echo $! >>pids; wait";
    let flags = ["--alive", probe, "--life-timeout", "600ms"];
    let run = Run::with(&flags).running(&["sleep", "50"]).start();
    let path = run.folder.path().join("pids");
    let pids = || {
        let text = fs::read_to_string(&path).unwrap_or_default();
        Vec::from_iter(text.lines().map(|pid| pid.parse::<u32>().unwrap()))
    };
    eventually("ten have been started", || pids().len() >= 10);
    let first_ten = pids()[..10].to_vec();
    eventually("only the oldest is kept", || {
        first_ten.iter().filter(|pid| !is_gone(**pid)).count() == 1
    });
    let ended = end(run);
    ended.assert(143, "cancelled");
    assert!(pids().into_iter().all(is_gone));
}

#[test]
fn what_cannot_work_is_refused_by_name_and_repeats_no_password() {
    for (flags, words) in [
        ("--alive localhost:8000/health", "--alive: the URL has no scheme|exec:COMMAND"),
        ("--alive mysql://u:hunter2@localhost", "--alive: unknown scheme `mysql`"),
        ("--alive http://u:hunter2@localhost:99999", "--alive: the URL must be"),
        ("--alive EXEC:", "--alive: exec: must be followed by a command"),
        ("--alive sqlite::memory:", "--alive: a database in memory"),
        ("--alive exec:true --progress-timeout 1m", "--alive contradicts --progress-timeout"),
        ("--alive exec:true --life-timeout 2m --busy-limit 1m", "--life-timeout|--busy-limit"),
        ("--alive exec:true --control", "--alive|--control"),
        ("--alive exec:true --notify", "--alive|--notify"),
        ("--alive exec:true --watchdog 1s", "--alive|--watchdog"),
        ("--alive exec:true --dialect sse", "--alive|--dialect"),
    ] {
        let ended = Run::shell(flags, "echo started").finish();
        assert_eq!((ended.status.code(), ended.text()), (Some(125), ""), "{flags}");
        for words in words.split('|') {
            assert!(!ended.assert_said(words).stderr.contains("hunter2"), "{flags}");
        }
    }
}
