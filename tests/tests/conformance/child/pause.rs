//! A peer that is paused on purpose.

use crate::harness::*;

async fn a_late_heartbeat_does_not_end_a_pause<R: Host>() {
    let script = "cat notify READY=1 sleep 0.1 notify WATCHDOG=1,STATUS=late hang";
    let child = command(script, curt().watchdog(LIMIT)).notify(true).stdin(Stdin::piped());
    let peer = start::<R>(child);
    peer.pause();
    peer.close_stdin();
    let mut events = peer.events();
    while !matches!(events.next().await.unwrap(), Event::Status(_)) {}
    assert!(within(LIMIT * 2, peer.wait()).await.is_none());
    assert_eq!(peer.health(), Health::Healthy);

    peer.resume();
    let verdict = ended(&peer).await.verdict();
    assert_eq!(verdict.limit, Some(Limit::Watchdog));
    assert!(verdict.evidence.discounted >= LIMIT * 2);
}

everywhere!(a_late_heartbeat_does_not_end_a_pause);
