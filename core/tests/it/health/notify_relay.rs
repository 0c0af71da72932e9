//! What a service manager hears of a wrapped child.

use unwedge_core::health::NotifyRelay;
use unwedge_core::{Health, PeerKind, Policy, PolicyBuilder};

use super::{at, ms};

fn relay(policy: PolicyBuilder) -> NotifyRelay {
    NotifyRelay::new(&policy.build().unwrap(), PeerKind::notifying_command(), Some(ms(300)))
}

/// When it feeds the watchdog by itself, from `start` and for 350 ms.
fn heartbeats(relay: &mut NotifyRelay, start: u64) -> Vec<u64> {
    (start..start + 350).filter(|&now| relay.handle_timeout(at(now)).is_some()).collect()
}

#[test]
fn the_watchdog_is_fed_while_the_child_is_not_convicted() {
    let mut relay = relay(Policy::builder());
    relay.handle_health(Health::Busy);
    assert_eq!(heartbeats(&mut relay, 0), [0, 100, 200, 300]);
    relay.handle_health(Health::Stuck);
    assert_eq!((heartbeats(&mut relay, 350), relay.handle_datagram(b"WATCHDOG=1")), (vec![], None));
}

#[test]
fn a_child_that_feeds_it_is_left_to_unless_we_hold_it_to_a_watchdog_of_our_own() {
    for (own, count) in [(None, 0), (Some(ms(5000)), 4)] {
        let mut relay = relay(Policy::builder().watchdog(own));
        assert_eq!(relay.handle_datagram(b"WATCHDOG=1\n").unwrap(), "WATCHDOG=1");
        assert_eq!(heartbeats(&mut relay, 0).len(), count);
    }
}

#[test]
fn a_period_that_the_child_sets_is_followed() {
    let mut relay = relay(Policy::builder());
    relay.handle_datagram(b"WATCHDOG_USEC=600000");
    assert_eq!(heartbeats(&mut relay, 0), [0, 200]);
    relay.handle_datagram(b"WATCHDOG_USEC=0");
    assert_eq!(relay.poll_timeout(), None);
}

#[test]
fn a_verdict_that_is_only_observed_does_not_let_it_lapse() {
    let mut relay = relay(Policy::builder().observe_only(true));
    relay.handle_health(Health::Stuck);
    assert_eq!(heartbeats(&mut relay, 0).len(), 4);
}

#[test]
fn the_main_process_stays_ours_and_only_a_service_that_was_ready_is_said_to_stop() {
    let mut relay = relay(Policy::builder());
    assert_eq!(relay.handle_leaving(), None);
    assert_eq!(relay.handle_datagram(b"MAINPID=7\nREADY=1\nERRNO=2").unwrap(), "READY=1\nERRNO=2");
    assert_eq!([relay.handle_leaving(), relay.handle_leaving()], [Some("STOPPING=1"), None]);
}

#[test]
fn the_removal_of_a_child_that_may_be_restarted_is_not_the_end_of_the_service() {
    let mut relay = relay(Policy::builder()).restarts(true);
    relay.handle_datagram(b"READY=1\nWATCHDOG=1");
    relay.handle_health(Health::Stuck);
    assert_eq!(relay.handle_leaving(), None);
    assert_eq!(relay.handle_datagram(b"STOPPING=1\nSTATUS=bye").unwrap(), "STATUS=bye");
    assert_eq!(heartbeats(&mut relay, 0), [0, 100, 200, 300]);
}

#[test]
fn the_watchdog_is_fed_for_a_child_that_is_stopping_and_may_be_restarted() {
    let mut relay = relay(Policy::builder()).restarts(true);
    relay.handle_datagram(b"READY=1\nWATCHDOG=1");
    relay.handle_datagram(b"STOPPING=1");
    relay.handle_datagram(b"WATCHDOG=1");
    assert_eq!(heartbeats(&mut relay, 0), [0, 100, 200, 300]);
}

#[test]
fn the_watchdog_is_left_to_end_a_stopping_child_that_the_wrapper_does_not_judge() {
    let relay = NotifyRelay::new(&Policy::default(), PeerKind::command(), Some(ms(300)));
    let mut relay = relay.restarts(true);
    relay.handle_datagram(b"READY=1\nWATCHDOG=1\nSTOPPING=1");
    assert_eq!(heartbeats(&mut relay, 0), [0; 0]);
}

#[test]
fn a_trigger_is_passed_on_unless_the_wrapper_will_answer_it_with_a_restart() {
    let passes = |kind, restarts| {
        let mut relay = NotifyRelay::new(&Policy::default(), kind, None).restarts(restarts);
        relay.handle_datagram(b"WATCHDOG=trigger").is_some()
    };
    assert!(!passes(PeerKind::notifying_command(), true));
    assert!(passes(PeerKind::notifying_command(), false) && passes(PeerKind::command(), true));
}

#[test]
fn a_probed_server_is_ready_once_when_it_first_answers() {
    let policy = Policy::builder().service().build().unwrap();
    let told = |kind, says: &[u8]| {
        let mut relay = NotifyRelay::new(&policy, kind, None);
        relay.handle_datagram(says);
        [Health::Starting, Health::Healthy, Health::Busy, Health::Healthy].map(|health| {
            relay.handle_health(health);
            relay.poll_timeout().and_then(|due| relay.handle_timeout(due))
        })
    };
    assert_eq!(told(PeerKind::probed_command(), b""), [None, Some("READY=1"), None, None]);
    assert_eq!(told(PeerKind::probed_command(), b"READY=1"), [None; 4]);
    assert_eq!(told(PeerKind::command(), b""), [None; 4]);
}
