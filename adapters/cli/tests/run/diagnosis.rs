//! A conviction says what the command was waiting for, and what to do about it.

use std::os::unix::process::CommandExt;

use serde_json::{Value, json};
use unwedge_driver::Signal;
use unwedge_tests::fixture;

use crate::harness::{Ended, Run};
use crate::outsider::Outsider;

const LIMITS: &str = "--progress-timeout 2s";

fn diagnosis(ended: &Ended) -> Value {
    ended.report()["evidence"]["diagnosis"].clone()
}

/// The first wait on this kind of resource.
#[track_caller]
fn wait_on(ended: &Ended, kind: &str) -> Value {
    let waits = diagnosis(ended)["waits"].as_array().unwrap().clone();
    let found = waits.into_iter().find(|wait| wait["on"] == kind);
    found.unwrap_or_else(|| panic!("no wait on a {kind}:\n{}", ended.stderr))
}

#[test]
fn a_chain_of_children_leads_to_a_sleep() {
    let ended = Run::shell(LIMITS, "sh -c 'sleep 50; :'; :").finish();
    let said = ended.assert(124, "stuck").stderr.replace(|c: char| c.is_ascii_digit(), "");
    let chain = "unwedge:   sh[] waits for sh[], which waits for sleep[], which is in a sleep of s";
    assert_eq!(said.lines().nth(1), Some(chain));
    assert_eq!(wait_on(&ended, "sleep")["length_ms"], 50_000);
    ended
        .assert_said("└─ ")
        .assert_said(": sh -c 'sleep 50; :'")
        .assert_said("raise --progress-timeout");
}

#[test]
fn a_lock_is_traced_to_its_idle_holder() {
    for kind in ["flock", "lockf"] {
        let run = Run::fixture(LIMITS, &format!("{kind} lock"));
        let mut holder = Outsider::start(&run.folder, &format!("{kind} lock"), "hang");
        let ended = run.finish();
        let held =
            format!("held by {}, which is not part of this command and is idle", holder.name());
        ended.assert(124, "stuck").assert_said(&held).assert_said("still needs that lock");
        assert_eq!(
            wait_on(&ended, "file_lock")["path"],
            json!(ended.path("lock").canonicalize().unwrap())
        );
        holder.assert_unharmed();
    }
}

#[test]
fn a_lock_whose_taker_has_exited_is_traced_to_its_heir() {
    let run = Run::fixture(LIMITS, "flock lock");
    let mut taker = Outsider::start(&run.folder, "flock lock fork [ sleep 20 ]", "");
    taker.0.wait().unwrap();
    let ended = run.finish();
    let heir = wait_on(&ended, "file_lock")["others"][0].clone();
    assert_eq!((&heir["name"], &heir["relation"]), (&json!("fixture"), &json!("outside")));
    assert_ne!(heir["pid"], taker.pid());
}

#[test]
fn a_full_pipe_that_the_parent_does_not_read_is_a_deadlock() {
    let script = "mkfifo pipe; head -c 1000000 /dev/zero >pipe & exec 3<pipe; exec $0 await-child";
    let run = Run::shell(LIMITS, script);
    let ended = run.running(&[fixture().to_str().unwrap()]).finish();
    ended
        .assert_said("deadlock: ")
        .assert_said("a full pipe")
        .assert_said("more time will not help");
    assert_eq!(diagnosis(&ended)["deadlock"].as_array().unwrap().len(), 2);
    assert!(!ended.stderr.contains("raise --"), "{}", ended.stderr);
}

#[test]
fn a_pipe_whose_writer_only_sleeps_is_not() {
    let ended = Run::shell(LIMITS, "sleep 50 | cat").finish();
    ended.assert_said("waits to read stdin, an empty pipe").assert_said("held open by sleep[");
    assert_eq!(diagnosis(&ended)["deadlock"], json!([]));
}

#[test]
fn mutexes_of_the_c_library_show_their_holders() {
    let ended = Run::fixture(LIMITS, "cross-mutexes").finish();
    ended.assert_said("deadlock: threads of fixture[").assert_said("a mutex held by thread");
}

#[test]
fn other_locks_do_not_so_a_dump_is_advised() {
    let ended = Run::fixture(LIMITS, "deadlock").finish();
    ended
        .assert_said("both threads wait on locks")
        .assert_said("--on-stuck 'gdb -p $UNWEDGE_STUCK_PID");
    let locked = &diagnosis(&ended)["locked"][0];
    assert_eq!((&locked["threads"], &locked["runtime"]), (&json!(2), &json!("native")));
}

#[test]
fn a_connection_is_found_under_each_way_to_wait_for_it() {
    let runs =
        ["receive", "receive-by poll", "receive-by select", "receive-by epoll"].map(|wait| {
            let run = Run::fixture(LIMITS, &format!("connect port send {wait}"));
            (Outsider::start(&run.folder, "listen port", "accept hang"), run.start())
        });
    for (server, running) in runs {
        let ended = running.finish();
        let address =
            format!("waits to receive from {} (sent 1 B, received 0 B", ended.file("port"));
        ended.assert_said(&address).assert_said(&format!("the other end is {}", server.name()));
        assert_eq!(wait_on(&ended, "tcp")["others"][0]["state"], "idle");
    }
}

#[test]
fn a_stopped_server_has_not_accepted_the_connection_and_is_left_stopped() {
    for (address, kind) in [("port", "tcp"), ("server.sock", "unix")] {
        let run = Run::fixture(LIMITS, &format!("connect {address} send receive"));
        let server = Outsider::start(&run.folder, &format!("listen {address}"), "hang");
        unwedge_tests::signal(server.pid(), Signal::STOP);
        let ended = run.finish();
        ended.assert_said(&format!("has not been accepted by {}", server.name()));
        ended.assert_said(&format!("`kill -CONT {}`", server.pid()));
        assert_eq!(wait_on(&ended, kind)["state"], "unaccepted");
        assert_eq!(unwedge_tests::stat(server.pid()).unwrap().state, b'T');
    }
}

#[test]
fn a_server_waits_for_a_client() {
    let ended = Run::fixture(LIMITS, "listen port accept").finish();
    ended.assert_said(&format!("waits for a client on {}", ended.file("port")));
}

#[test]
fn a_fifo_waits_for_its_other_end() {
    let ended = Run::shell(LIMITS, "mkfifo queue; cat queue").finish();
    ended.assert_said("waits for another process to open the FIFO queue");
}

#[test]
fn a_terminal_that_nobody_types_at_is_named() {
    let flags = rustix::pty::OpenptFlags::RDWR
        | rustix::pty::OpenptFlags::NOCTTY
        | rustix::pty::OpenptFlags::CLOEXEC;
    let master = rustix::pty::openpt(flags).unwrap();
    rustix::pty::unlockpt(&master).unwrap();
    let name = rustix::pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let ended = Run::shell(LIMITS, &format!("cat {name}")).finish();
    ended
        .assert_said(&format!("waits for input from the terminal ({name})"))
        .assert_said("its prompt");
}

#[test]
fn a_stopped_member_and_a_wait_for_a_signal_are_named() {
    Run::shell(LIMITS, "sh -c 'kill -STOP $$'; :").finish().assert_said(", which is stopped");
    Run::fixture(LIMITS, "block USR1 await USR1").finish().assert_said("waits for a signal");
}

#[test]
fn a_deadline_is_explained_too() {
    let run = Run::fixture("--deadline 1s", "flock lock");
    let holder = Outsider::start(&run.folder, "flock lock", "hang");
    let held = format!("held by {}, which is not part of this command and is idle", holder.name());
    run.finish().assert(124, "deadline").assert_said(&held);
}

#[test]
fn at_the_busy_limit_polling_is_told_from_computing() {
    let flags = "--progress-timeout 2s --busy-limit 6s";
    let (ticking, computing) =
        (Run::fixture(flags, "wake-often").start(), Run::fixture(flags, "compute 50").start());
    ticking
        .finish()
        .assert(124, "stuck")
        .assert_said("probably polling")
        .assert_said("wake-ups a second");
    let computing = computing.finish();
    computing.assert_said("of a core").assert_said("raise --busy-limit");
    assert_eq!(diagnosis(&computing)["usage"]["polling"], false);
}

#[test]
fn at_the_busy_limit_output_that_was_no_progress_is_said_to_repeat() {
    let flags = "--progress-timeout 2s --busy-limit 3s --ignore-output retrying";
    let ended =
        Run::shell(flags, "for i in $(seq 200); do echo retrying; sleep 0.2; done").finish();
    ended.assert(124, "stuck").assert_said("output only repeats");
}

#[test]
fn a_large_tree_is_summarised_and_colours_are_stripped() {
    let script = "printf '\\033[1;31mred\\033[0m\\n'; for i in $(seq 40); do sleep 50 & done; wait";
    let ended = Run::shell(LIMITS, script).finish();
    ended.assert_said("sleep 50 (and 39 more like it)").assert_said("last output: red\n");
    assert!(ended.stderr.lines().count() < 12, "{}", ended.stderr);
}

#[test]
fn the_message_claims_no_longer_a_silence_than_was_measured() {
    let ended = Run::fixture("--progress-timeout 4s --life-timeout 1s", "compute 1 hang").finish();
    let evidence = &ended.report()["evidence"];
    assert!(evidence["sampled_for_ms"].as_u64() < Some(2500), "{evidence}");
    let first = ended.stderr.lines().next().unwrap();
    assert!(first.contains("no output for 4") && !first.contains("activity for 4"), "{first}");
}

#[cfg(target_os = "linux")]
#[test]
fn where_sock_diag_is_refused_it_says_so_and_still_convicts() {
    let mut run = Run::fixture(LIMITS, "connect port receive");
    let _server = Outsider::start(&run.folder, "listen port", "accept hang");
    // SAFETY: the function makes only system calls.
    unsafe { run.command.pre_exec(refuse_netlink) };
    let ended = run.finish();
    ended
        .assert(124, "stuck")
        .assert_said("waits on a socket")
        .assert_said("could not see sockets");
    assert_eq!(diagnosis(&ended)["unseen"], json!([{"what": "sockets", "pid": null}]));
}

/// As gVisor does.
#[cfg(target_os = "linux")]
fn refuse_netlink() -> std::io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let (number, first_argument) = (0, 16);
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, number, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_socket as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, first_argument, 0),
        step(BPF_JMP | BPF_JEQ, libc::AF_NETLINK as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPROTONOSUPPORT as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program and its filter outlive the call, which copies them.
    let refused = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0
    };
    if refused { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}
