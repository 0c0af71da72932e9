//! What an sd_notify datagram says.

use std::time::Duration;

use unwedge_core::Input::{self, *};
use unwedge_core::Notification;

fn inputs(datagram: impl AsRef<[u8]>) -> Vec<Input> {
    Notification::parse(datagram.as_ref()).inputs().collect()
}

#[test]
fn each_assignment_has_its_input() {
    let micros = Duration::from_micros;
    for (line, input) in [
        ("READY=1", Ready),
        ("RELOADING=1", Reloading),
        ("STOPPING=1", Stopping),
        ("WATCHDOG=1", Heartbeat),
        ("WATCHDOG=trigger", Trigger),
        ("WATCHDOG_USEC=20000000", Watchdog(Duration::from_secs(20))),
        ("WATCHDOG_USEC=0", Watchdog(Duration::ZERO)),
        ("EXTEND_TIMEOUT_USEC=1", Extend(micros(1))),
        ("EXTEND_TIMEOUT_USEC=18446744073709551615", Extend(micros(u64::MAX))),
    ] {
        for end in ["", "\n", "\r\n", "\0", "\nMAINPID=4711\n\n"] {
            assert_eq!(inputs(format!("{line}{end}")), [input]);
        }
    }
}

#[test]
fn what_is_unknown_or_malformed_says_nothing_and_spoils_no_other_line() {
    let lines: [&[u8]; 12] = [
        b"",
        b"READY",
        b"READY=0",
        b"READY=11",
        b"ready=1",
        b" READY=1",
        b"X_READY=1",
        b"WATCHDOG_USEC=",
        b"WATCHDOG_USEC=-1",
        b"EXTEND_TIMEOUT_USEC=5s",
        b"EXTEND_TIMEOUT_USEC=18446744073709551616",
        b"STATUS=\xff",
    ];
    for line in lines {
        assert_eq!(Notification::parse(line), Notification::default());
        assert_eq!(inputs([line, b"\nWATCHDOG=1"].concat()), [Heartbeat]);
    }
}

#[test]
fn a_barrier_an_inner_nul_or_too_many_bytes_void_the_whole_datagram() {
    assert_eq!(inputs("BARRIER=1"), []);
    assert_eq!(inputs("READY=1\nBARRIER=1"), []);
    assert_eq!(inputs("READY=1\n\0\n"), []);
    assert_eq!(inputs(format!("{:\n<4096}", "READY=1")), [Ready]);
    assert_eq!(inputs(format!("{:\n<4097}", "READY=1")), []);
}

#[test]
fn a_change_of_state_comes_first_and_stopping_outranks_the_others() {
    let extend = Extend(Duration::from_micros(5));
    assert_eq!(inputs("EXTEND_TIMEOUT_USEC=5\nREADY=1\nRELOADING=1"), [Reloading, Ready, extend]);
    assert_eq!(inputs("READY=1\nRELOADING=1\nSTOPPING=1"), [Stopping]);
    assert_eq!(inputs("WATCHDOG=trigger\nWATCHDOG=1"), [Heartbeat, Trigger]);
}

#[test]
fn a_status_is_one_line_of_any_text_and_no_sign_of_life() {
    let said = Notification::parse("STATUS=66% of a=b…\nSTATUS=later".as_bytes());
    assert_eq!((said.status(), said.inputs().count()), (Some("66% of a=b…"), 0));
    assert_eq!(Notification::parse(b"STATUS=").status(), Some(""));
}
