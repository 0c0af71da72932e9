//! An sd_notify datagram says only what its text holds, and noise around it changes nothing.

#![no_main]

use unwedge_core::health::NotifyRelay;
use unwedge_core::{Input, Notification, PeerKind, Policy, Supervisor, Time};

libfuzzer_sys::fuzz_target!(|datagram: &[u8]| {
    let said = Notification::parse(datagram);
    let has_line = |start: &str| {
        let mut lines = datagram.split(|byte| b"\n\r".contains(byte));
        lines.any(|line| line.starts_with(start.as_bytes()))
    };

    let mut supervisor = Supervisor::new();
    let id = supervisor.add(Time::ZERO, &Policy::default(), PeerKind::notifying_command()).unwrap();
    for input in said.inputs() {
        assert!(has_line(match input {
            Input::Ready => "READY=1",
            Input::Reloading => "RELOADING=1",
            Input::Stopping => "STOPPING=1",
            Input::Heartbeat => "WATCHDOG=1",
            Input::Trigger => "WATCHDOG=trigger",
            Input::Watchdog(_) => "WATCHDOG_USEC=",
            Input::Extend(_) => "EXTEND_TIMEOUT_USEC=",
            other => panic!("a datagram cannot say {other:?}"),
        }));
        supervisor.handle(Time::from_nanos(1), id, input);
    }
    assert!(supervisor.health(id).is_some(), "no datagram ends a peer");

    if let Some(status) = said.status() {
        assert!(has_line(&format!("STATUS={status}")));
        assert!(!status.contains(['\n', '\r', '\0']));
    }

    // What goes to a service manager means what the child said, but names no main process.
    let mut relay = NotifyRelay::new(&Policy::default(), PeerKind::notifying_command(), None);
    let passed = relay.handle_datagram(datagram).unwrap_or_default();
    let heard = Notification::parse(passed.as_bytes());
    assert!(heard.main_pid().is_none());
    assert!(has_line("BARRIER=1") || heard.inputs().eq(said.inputs()));

    let noisy = [b"X_UNKNOWN=1\n\xff\n", datagram].concat();
    if noisy.len() <= Notification::MAX_LEN {
        assert_eq!(Notification::parse(&noisy), said);
    }
});
