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

everywhere!(a_slow_reader_of_events, a_slow_destination, a_stalled_reader_has_its_own_cause,);
