//! A child that we hold up is not stuck.

use std::io::{self, Read};

use crate::harness::*;

const MIB: usize = 1 << 20;

async fn a_slow_reader_of_events<R: Host>() {
    let peer = start::<R>(command("flood 8 80", watchful()).stdout(Output::stream()));
    let _reader = peer.events();
    sleep(LIMIT * 2).await;
    assert!(internal::buffered(&peer) < MIB && peer.outcome().is_none());
    let story = follow(&peer).await;
    assert_eq!((story.stdout.len(), story.outcome.success()), (8 * MIB, true));
}

async fn a_slow_destination<R: Host>() {
    let (mut reader, writer) = io::pipe().unwrap();
    let peer = start::<R>(command("flood 8 80", watchful()).stdout(Output::writer(writer)));
    assert!(within(LIMIT * 2, peer.wait()).await.is_none());
    let read = unblock(move || reader.read_to_end(&mut Vec::new()).unwrap()).await;
    assert_eq!((read, ended(&peer).await.success()), (8 * MIB, true));
}

async fn a_stalled_reader_has_its_own_cause<R: Host>() {
    let policy = watchful().consumer_timeout(LIMIT);
    let peer = start::<R>(command("flood 8 80", policy).stdout(Output::stream()));
    let _reader = peer.events();
    assert_eq!(ended(&peer).await.cause(), Cause::ConsumerStalled);
}

async fn a_reader_that_takes_a_little_at_a_time_has_not_stalled<R: Host>() {
    let policy = watchful().consumer_timeout(LIMIT * 5);
    let peer = start::<R>(command("flood 8 80", policy).stdout(Output::piped()));
    let mut lines = peer.take_stdout().unwrap().bounded_lines(80);
    for _ in 0..40 {
        sleep(MOMENT).await;
        lines.next().await.unwrap();
    }
    while lines.next().await.is_some() {}
    assert!(peer.wait().await.success());
}

async fn a_cancel_after_a_conviction_ends_the_wait_for_a_destination<R: Host>() {
    let (_unread, writer) = io::pipe().unwrap();
    let policy = watchful().kill_wait(LIMIT * 5);
    let peer = start::<R>(shell("seq 20000; exec sleep 50", policy).stdout(Output::writer(writer)));
    until_health(&peer, Health::Stuck).await;
    peer.cancel();
    let outcome = ended(&peer).await;
    assert_eq!((outcome.cause(), outcome.output_lost()), (Cause::Stuck, true));
}

everywhere!(
    a_slow_reader_of_events,
    a_slow_destination,
    a_stalled_reader_has_its_own_cause,
    a_reader_that_takes_a_little_at_a_time_has_not_stalled,
    a_cancel_after_a_conviction_ends_the_wait_for_a_destination,
);
