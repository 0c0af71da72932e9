//! `--protocol`, with servers that are shell scripts. `tests/servers` has real ones.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};
use unwedge_tests::{eventually, is_gone};

use crate::harness::{Run, Running};

/// Answers each request with its own process id, but for the methods `wedge`, `hang` and `crash`.
const SERVER: &str = r#"while read -r line; do
    id=${line#*\"id\":}; id=${id%%,*}
    case $line in
        *'"method":"wedge"'*) exec sleep 50 ;;
        *'"method":"hang"'*) ;;
        *'"method":"crash"'*) exit 3 ;;
        *'"id":'*) echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$$}" ;;
    esac
done"#;

fn serve(flags: &str, script: &str) -> Running {
    let mut run = Run::shell(&format!("--protocol mcp {flags}"), script);
    run.command.stdin(Stdio::piped());
    run.start()
}

fn send(run: &Running, id: u64, method: &str) {
    let request =
        json!({ "id": id, "jsonrpc": "2.0", "method": method, "params": { "a": "SECRET" } });
    writeln!(run.child.stdin.as_ref().unwrap(), "{request}").unwrap();
}

#[track_caller]
fn ask(run: &mut Running, id: u64, method: &str) -> Value {
    send(run, id, method);
    let answer: Value = serde_json::from_str(&run.line()).unwrap();
    assert_eq!(answer["id"], id);
    answer
}

#[test]
fn a_wedged_server_is_replaced_and_no_record_holds_a_payload() {
    let flags = "--progress-timeout 1s --cancel-grace 0.1s --restart stuck --journal journal";
    let mut run = serve(flags, SERVER);
    let first = ask(&mut run, 1, "initialize")["result"].clone();
    let error = ask(&mut run, 2, "wedge")["error"].clone();
    assert_eq!(error["data"]["unwedge"], "progress_timeout");
    assert!(error["message"].as_str().unwrap().contains(&format!("sleep[{first}]")), "{error}");
    let second = ask(&mut run, 3, "a")["result"].clone();
    assert!(second.is_u64() && second != first);
    run.child.stdin.take();

    let ended = run.finish();
    ended.assert(0, "cancelled").assert_said("the request `wedge` made no progress");
    ended.assert_said("is stuck: no answer for").assert_said("is lost");
    assert_eq!((ended.events("method"), ended.text()), (vec!["wedge".into()], ""));
    for record in ["journal", "events", "report"] {
        assert!(
            !String::from_utf8_lossy(&fs::read(ended.path(record)).unwrap()).contains("SECRET")
        );
    }
    let mut replay = crate::harness::detached(crate::harness::UNWEDGE);
    let replayed = replay.arg("replay").arg(ended.path("journal")).output().unwrap();
    assert!(replayed.status.success(), "{replayed:?}");
}

#[test]
fn a_new_server_that_refuses_the_handshake_is_replaced_in_its_turn() {
    let refuse = r#"read -r line; id=${line#*\"id\":}; id=${id%%,*}
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"error\":{\"code\":1}}"; exec sleep 50"#;
    let script = format!("if [ $UNWEDGE_ATTEMPT = 2 ]; then {refuse}; fi; {SERVER}");
    let mut run = serve("--restart failure --backoff 10ms", &script);
    assert!(ask(&mut run, 1, "initialize")["result"].is_u64());
    assert!(ask(&mut run, 2, "crash")["error"].is_object());
    run.await_event("\"attempt\":2");
    assert!(ask(&mut run, 3, "a")["result"].is_u64());
    run.child.stdin.take();
    run.finish().assert_said("refused the client's handshake; sent SIGTERM");
}

#[test]
fn a_request_that_hangs_fails_alone_however_much_the_server_logs() {
    let logs = "(for n in $(seq 400); do echo log >&2; sleep 0.1; done) & trap 'kill $!' EXIT";
    let flags = "--progress-timeout 2s --busy-limit 4s";
    let mut run = serve(flags, &format!("{logs}; {SERVER}"));
    let pid = ask(&mut run, 1, "initialize")["result"].clone();
    assert_eq!(ask(&mut run, 2, "hang")["error"]["data"]["unwedge"], "busy_limit");
    assert_eq!(ask(&mut run, 3, "a")["result"], pid);
    run.child.stdin.take();
    run.finish().assert(0, "cancelled").assert_said("raise --busy-limit");
}

#[test]
fn a_server_that_exits_leaves_no_request_unanswered_and_its_status_is_ours() {
    let mut run = serve("", SERVER);
    let error = ask(&mut run, 1, "crash")["error"].clone();
    assert!(error["message"].as_str().unwrap().contains("exited (status 3)"), "{error}");
    run.finish().assert(3, "exited");
}

#[test]
fn bytes_pass_unchanged_over_sockets_and_a_clean_end_is_silent() {
    let ((mut input, stdin), (mut output, stdout)) =
        (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    let mut run = Run::shell("--protocol mcp --cancel-grace 20s", "exec cat");
    run.command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout));
    let run = run.start();
    let sent =
        [&b"not JSON \xff\r\n\n"[..], &b"0123456789".repeat(300_000), b"\n{ }\nend"].concat();
    let mut received = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            input.write_all(&sent).unwrap();
            input.shutdown(std::net::Shutdown::Write).unwrap();
        });
        output.read_to_end(&mut received).unwrap();
    });
    assert!(received == sent, "{} of {} bytes came", received.len(), sent.len());
    assert_eq!(run.finish().assert(0, "cancelled").stderr, "");
}

#[test]
fn a_server_that_exits_just_as_its_client_leaves_is_not_spoken_of() {
    for _ in 0..30 {
        let mut run = Run::with(&["--protocol", "mcp"]).running(&["true"]);
        run.command.stdin(Stdio::null());
        let stderr = run.finish().stderr;
        // On a busy machine, a SIGTERM may reach it between the close of its stdout and its exit.
        assert!(stderr.is_empty() || stderr.contains("to 1 process"), "{stderr}");
    }
}

#[test]
fn the_end_of_input_removes_a_server_that_has_stopped_reading_it() {
    let mut run = serve("", "trap '' TERM; echo $$; exec sleep 50");
    let (pid, mut stdin) = (run.line().parse().unwrap(), run.child.stdin.take().unwrap());
    // Until both pipes and our own queue are full.
    rustix::io::ioctl_fionbio(&stdin, true).unwrap();
    let mut sent = 0;
    eventually("the client is held up", || {
        while let Ok(length) = stdin.write(&[[b'x'; 4095].as_slice(), b"\n"].concat()) {
            sent += length;
        }
        sent > 350_000
    });
    drop(stdin);
    run.await_exit();
    run.finish().assert(137, "cancelled").assert_said("its client has closed the connection");
    assert!(is_gone(pid));
}

#[test]
fn the_death_of_the_client_removes_the_server_though_its_pipes_stay_open() {
    let script = r#"exec 3<&0; "$0" run --protocol mcp -- sh -c 'echo $$; exec sleep 50' <&3 &
        exec sleep 50"#;
    let mut command = crate::harness::detached("sh");
    command.args(["-c", script, crate::harness::UNWEDGE]).stdin(Stdio::piped());
    let mut run = Run { command, folder: tempfile::TempDir::new().unwrap() }.start();
    let (pid, _stdin) = (run.line().parse().unwrap(), run.child.stdin.take());
    run.child.kill().unwrap();
    eventually("the server is gone", || is_gone(pid));
    run.finish().assert_said("the process that started unwedge has exited");
}

#[test]
fn a_client_that_is_slow_to_read_loses_nothing_and_fails_no_request() {
    let answer = r#"read -r line; seq 200000; echo '{"jsonrpc":"2.0","id":1,"result":1}'"#;
    let run = serve("--request-timeout 4s", answer);
    send(&run, 1, "a");
    thread::sleep(std::time::Duration::from_secs(5));
    let ended = run.finish();
    assert_eq!(ended.assert(0, "exited").text().lines().count(), 200_001);
    assert!(ended.text().ends_with("\"result\":1}\n"));
}

#[test]
fn what_contradicts_a_protocol_is_refused_by_name() {
    for (flags, said) in [
        ("--protocol lsp --restart stuck", "--restart stuck contradicts --protocol lsp"),
        ("--protocol grpc", "possible values: mcp, lsp"),
        ("--request-timeout 1s", "--protocol"),
        ("--protocol mcp --request-timeout 0", "more than zero"),
        ("--protocol mcp --request-timeout soon", "it is not a duration"),
        ("--protocol mcp --request-timeout 1s --observe-only", "--observe-only"),
        ("--protocol mcp --control", "--control"),
        ("--protocol mcp --ci", "--ci"),
    ] {
        let ended = Run::shell(flags, "touch started").finish();
        assert_eq!(ended.assert_said(said).status.code(), Some(125), "{flags}");
        assert!(!ended.path("started").exists());
    }
}
