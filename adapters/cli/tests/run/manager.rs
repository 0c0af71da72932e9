//! Under a service manager, for which the test stands in.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};
use unwedge_driver::Signal;
use unwedge_tests::{PATIENCE, eventually, fixture, is_gone, is_reaped};

use crate::harness::{Run, Running, UNWEDGE, detached};

/// A unit with `Type=notify`, a watchdog of 300 ms and a socket.
struct Unit {
    socket: UnixDatagram,
    run: Running,
}

impl Unit {
    fn start(flags: &str, command: &str) -> Self {
        let mut run = Run { command: detached("sh"), folder: tempfile::tempdir().unwrap() };
        let path = run.folder.path().join("manager");
        let socket = UnixDatagram::bind(&path).unwrap();
        sockopt::set_socket_passcred(&socket, true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let ids = "LISTEN_FDS=1 LISTEN_PID=$$ WATCHDOG_PID=$$ WATCHDOG_USEC=300000";
        let script = format!("{ids} exec $U run --report report {flags} -- {command} 3</dev/null");
        run.command.current_dir(&run.folder).args(["-c", &script]);
        run.command.env("NOTIFY_SOCKET", path).env("U", UNWEDGE).env("F", fixture());
        Self { socket, run: run.start() }
    }

    /// The next message, which must be from the process that the manager started.
    fn message(&self) -> Option<String> {
        let (mut text, mut space) = ([0; 4096], [MaybeUninit::uninit(); 256]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let into = &mut [IoSliceMut::new(&mut text)];
        let length = recvmsg(&self.socket, into, &mut control, RecvFlags::empty()).ok()?.bytes;
        let sender = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmCredentials(sender) => Some(sender.pid.as_raw_pid()),
            _ => None,
        });
        assert_eq!(sender, Some(self.run.child.id() as i32));
        Some(String::from_utf8_lossy(&text[..length]).into())
    }

    /// The next message that is no heartbeat, and how many heartbeats came before it.
    fn news(&self) -> (String, usize) {
        let messages = std::iter::from_fn(|| self.message()).enumerate();
        messages.map(|(beats, text)| (text, beats)).find(|(text, _)| text != "WATCHDOG=1").unwrap()
    }

    fn assert_silent(&self) {
        self.socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
        assert_eq!(self.message(), None);
    }
}

#[test]
fn the_child_finds_its_own_id_where_the_manager_put_ours() {
    for flags in ["", "--notify", "--watchdog 1m", "--control"] {
        let mut unit =
            Unit::start(flags, "sh -c 'echo $$ $LISTEN_PID $WATCHDOG_PID; test -e /dev/fd/3'");
        let line = unit.run.line();
        let ids: Vec<_> = line.split(' ').collect();
        assert_eq!(ids, [ids[0]; 3], "{flags}");
        unit.run.finish().assert(0, "exited");
    }
}

#[test]
fn a_program_that_is_missing_is_still_named() {
    Unit::start("", "/no/such").run.finish().assert(127, "spawn_failed");
}

#[test]
fn what_the_child_says_goes_up_as_ours_with_or_without_the_flag() {
    for flags in ["", "--notify"] {
        let unit = Unit::start(flags, "$F become-main notify READY=1,STATUS=up hang");
        assert_eq!(unit.news().0, "READY=1\nSTATUS=up");
        unit.run.signal(Signal::TERM);
        assert_eq!(unit.news().0, "STOPPING=1");
        unit.run.finish().assert(143, "cancelled");
    }
}

#[test]
fn we_feed_the_watchdog_of_a_child_that_does_not_until_it_is_stuck() {
    let flags = "--progress-timeout 2s --grace 30s";
    let unit = Unit::start(flags, "$F ignore TERM notify READY=1 hang");
    assert_eq!(unit.news().0, "READY=1");
    let (message, heartbeats) = unit.news();
    assert!(message == "STOPPING=1" && heartbeats >= 3, "{message} after {heartbeats}");
    unit.assert_silent();
    for _ in 0..2 {
        unit.run.signal(Signal::TERM);
        std::thread::sleep(Duration::from_millis(500));
    }
    unit.run.finish().assert(124, "stuck");
}

#[test]
fn a_restart_is_not_the_end_of_the_service_and_we_feed_the_watchdog_while_we_wait() {
    let flags = "--retries 1 --backoff 3s --progress-timeout 1s";
    let unit = Unit::start(flags, "$F notify READY=1 notify STOPPING=1,STATUS=bye hang");
    assert_eq!([unit.news().0, unit.news().0], ["READY=1", "STATUS=bye"]);
    // The first attempt alone would account for ten.
    let (message, heartbeats) = unit.news();
    assert!(message == "READY=1" && heartbeats >= 20, "{message} after {heartbeats}");
    unit.run.finish().assert(124, "stuck");
}

#[test]
fn a_watchdog_that_one_attempt_set_is_fed_until_the_next() {
    let flags = "--restart failure --max-restarts 1 --backoff 3s";
    let unit = Unit::start(flags, "$F notify WATCHDOG_USEC=30000 barrier exit 1");
    assert_eq!(unit.news().0, "WATCHDOG_USEC=30000");
    // The unit's own period would account for thirty.
    let (_, heartbeats) = unit.news();
    assert!(heartbeats > 40, "{heartbeats}");
}

#[test]
fn a_child_that_feeds_the_watchdog_and_then_hangs_lets_it_lapse() {
    let unit = Unit::start("--notify", "$F notify WATCHDOG=1 notify READY=1 hang");
    assert_eq!(unit.news().0, "READY=1");
    unit.assert_silent();
    unit.run.signal(Signal::TERM);
    unit.run.finish().assert(143, "cancelled");
}

#[test]
fn a_new_main_process_outlives_the_child_and_gives_the_status() {
    let new = "block USR1 block HUP pid await HUP become-main barrier say main await USR1 exit 7";
    let mut run = Run::fixture("--notify", &format!("pid fork [ {new} ] cat"));
    run.command.stdin(std::process::Stdio::piped());
    let mut run = run.start();
    let [old, new] = [run.line(), run.line()].map(|pid| pid.parse().unwrap());
    unwedge_tests::signal(new, Signal::HUP);
    assert_eq!(run.line(), "main");
    run.child.stdin = None;
    eventually("the old one has gone", || is_gone(old));
    std::thread::sleep(Duration::from_secs(1));
    run.signal(Signal::USR1);
    assert_eq!(run.finish().assert(7, "exited").stderr, "");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a subreaper")]
fn a_child_that_exits_just_after_the_main_process_does_not_change_the_status() {
    let main = "block USR1 become-main barrier pid await USR1 exit 3";
    let mut run = Run::fixture("--notify", &format!("pid daemon [ {main} ] cat"));
    run.command.stdin(std::process::Stdio::piped());
    let mut run = run.start();
    let [child, main] = [run.line(), run.line()].map(|pid| pid.parse().unwrap());
    // So that it hears of both exits at once.
    run.signal(Signal::STOP);
    unwedge_tests::signal(main, Signal::USR1);
    eventually("the main process is reaped", || is_reaped(main));
    run.child.stdin = None;
    eventually("the child is reaped", || is_reaped(child));
    run.signal(Signal::CONT);
    run.finish().assert(3, "exited");
}

#[test]
fn the_hook_is_given_the_main_process() {
    let flags = ["--watchdog", "1s", "--on-stuck", "echo hook $UNWEDGE_STUCK_PID."];
    let script = "\"$F\" pid become-main notify READY=1 hang & wait";
    let mut run = Run::with(&flags).running(&["sh", "-c", script]);
    run.command.env("F", fixture());
    let ended = run.finish();
    ended.assert(124, "stuck").assert_said(&format!("hook {}.", ended.text().trim()));
}

#[test]
fn a_main_process_outside_the_tree_is_ignored() {
    let script = format!("notify MAINPID={} barrier exit 3", std::process::id());
    Run::fixture("--notify", &script).finish().assert(3, "exited");
}

#[test]
fn a_stranger_that_knows_the_socket_is_not_heard() {
    let script = "block USR1 print-variable NOTIFY_SOCKET await USR1 barrier";
    let mut run = Run::fixture("--notify", script).start();
    UnixDatagram::unbound().unwrap().send_to(b"READY=1", run.line()).unwrap();
    run.signal(Signal::USR1);
    assert_eq!(run.finish().assert(0, "exited").events("health"), ["starting"]);
}

#[test]
#[ignore = "needs root"]
fn a_child_that_drops_root_is_heard() {
    let ended = Run::fixture("--notify", "user 65534 notify READY=1 barrier").finish();
    assert_eq!(ended.assert(0, "exited").events("health"), ["starting", "healthy"]);
}

#[test]
#[ignore = "needs python3 and libsystemd"]
fn libsystemd_takes_its_socket_and_its_watchdog_and_is_heard() {
    let client = "import ctypes; sd = ctypes.CDLL('libsystemd.so.0'); period = ctypes.c_uint64()
found = sd.sd_listen_fds(0), sd.sd_watchdog_enabled(0, ctypes.byref(period)), period.value
sd.sd_notify(0, b'READY=1\\nSTATUS=%d %d %d' % found); sd.sd_notify_barrier(0, ctypes.c_uint64(10**7))";
    let unit = Unit::start("--notify", &format!("python3 -c \"{client}\""));
    assert_eq!(unit.news().0, "READY=1\nSTATUS=1 1 300000");
    unit.run.finish().assert(0, "exited");
}

#[test]
fn a_server_under_alive_is_ready_when_it_first_answers() {
    let unit = Unit::start("--alive 'exec:test -e up'", "sh -c 'sleep 1; touch up; exec sleep 50'");
    assert_eq!(unit.news().0, "READY=1");
    assert!(unit.run.folder.path().join("up").exists());
    unit.run.signal(Signal::TERM);
    assert_eq!(unit.news().0, "STOPPING=1");
}
