//! A connection that misbehaves is ended, and harms nobody else.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use smol::io::{AsyncRead, AsyncWrite};

use crate::harness::*;

async fn one_that_never_says_hello_ends_at_the_startup_timeout<R: Host>() {
    let (peer, _raw) = Raw::attach(&supervisor::<R>(), patient().startup_timeout(LIMIT), b"");
    let verdict = ended(&peer).await.verdict();
    assert_eq!((verdict.health, verdict.limit), (Health::Stuck, Some(Limit::StartupTimeout)));
    assert!(verdict.evidence.elapsed >= LIMIT);
}

async fn half_a_frame_is_not_life_however_it_trickles<R: Host>() {
    let start = [HELLO, &envelope(12, &[0; 100_000])[..10]].concat();
    let (peer, mut raw) = Raw::attach(&supervisor::<R>(), curt(), &start);
    while within(Duration::from_millis(10), peer.wait()).await.is_none() {
        let _ = raw.0.write(b".");
    }
    assert_eq!(ended(&peer).await.cause(), Cause::Stuck);
}

async fn one_that_stops_reading_holds_up_only_those_who_send_to_it<R: Host>() {
    let supervisor = supervisor::<R>();
    let bystander = Bystander::join(&supervisor).await;
    let (peer, _raw) = Raw::attach(&supervisor, curt(), HELLO);
    let message = noise(64 * 1024);
    while peer.send(message.clone()).await.is_ok() {
        assert!(internal::buffered(&peer) < 512 * 1024);
    }
    assert_eq!(ended(&peer).await.cause(), Cause::Stuck);
    bystander.assert_unharmed().await;
}

async fn others_are_convicted_on_time_during_a_flood<R: Host>() {
    let supervisor = supervisor::<R>();
    let flood = |policy, frame: Vec<u8>| {
        let (peer, raw) = Raw::attach(&supervisor, policy, HELLO);
        (peer, raw.repeat(frame.repeat(8192), usize::MAX))
    };
    let (working, first) = flood(watchful(), envelope(6, b"\0"));
    // Pings are no sign of life, and it reads none of the pongs.
    let (pinging, second) = flood(curt(), envelope(3, b"\x01"));
    let (silent, _raw) = Raw::attach(&supervisor, curt(), HELLO);

    for stuck in [silent, pinging] {
        let outcome = ended(&stuck).await;
        assert_eq!(outcome.cause(), Cause::Stuck);
        assert!(outcome.verdict().evidence.since_life < LIMIT * 4, "{outcome:?}");
        assert!(outcome.verdict().evidence.elapsed < PATIENCE / 2, "{outcome:?}");
    }
    working.kill();
    assert_eq!(ended(&working).await.cause(), Cause::Cancelled);
    assert!(unblock(|| [first, second].map(|flood| flood.join().unwrap())).await == [false; 2]);
}

/// Panics at every call, and when it is dropped.
struct Broken;

impl AsyncRead for Broken {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut [u8]) -> Poll<io::Result<usize>> {
        panic!("on purpose")
    }
}

impl AsyncWrite for Broken {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, _: &[u8]) -> Poll<io::Result<usize>> {
        panic!("on purpose")
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        panic!("on purpose")
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        panic!("on purpose")
    }
}

impl Drop for Broken {
    fn drop(&mut self) {
        panic!("on purpose")
    }
}

async fn a_stream_that_panics_is_dead<R: Host>() {
    let supervisor = supervisor::<R>();
    let bystander = Bystander::join(&supervisor).await;
    let peer = supervisor.attach(Connection::from_io(Broken), &Policy::default()).unwrap();
    assert_eq!(ended(&peer).await.cause(), Cause::Dead);
    bystander.assert_unharmed().await;
}

everywhere!(
    one_that_never_says_hello_ends_at_the_startup_timeout,
    half_a_frame_is_not_life_however_it_trickles,
    one_that_stops_reading_holds_up_only_those_who_send_to_it,
    others_are_convicted_on_time_during_a_flood,
    a_stream_that_panics_is_dead,
);
