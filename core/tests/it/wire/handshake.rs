//! Hello comes first, once, and settles what the two ends may send.

use unwedge_core::wire::{Channel, Frame, Hello, WireError};

use super::{HELLO, hex, read, written};
use crate::checkers::decoding::decode;

fn hello(change: impl FnOnce(&mut Hello)) -> Channel {
    let mut hello = Hello::default();
    change(&mut hello);
    Channel::with_hello(hello).unwrap()
}

/// Delivers what `from` has to write, and polls until there is nothing more.
fn deliver(from: &mut Channel, to: &mut Channel) -> Result<Vec<Frame>, WireError> {
    to.receive(&written(from));
    std::iter::from_fn(|| to.poll_frame().transpose()).collect()
}

#[test]
fn anything_else_first_is_not_our_protocol() {
    let wrong_magic = hex(&HELLO.replace("756e", "556e"));
    let http = b"GET / HTTP/1.1\r\n".to_vec();
    for bytes in
        [hex("00000000 000a"), hex("00000000 7fff"), hex("00000000 0001"), wrong_magic, http]
    {
        assert_eq!(decode(&bytes, 1), (vec![], Err(WireError::NoHello)));
    }
}

#[test]
fn a_second_hello_is_an_error() {
    assert_eq!(read(&hex(HELLO)).1, Err(WireError::RepeatedHello));
}

#[test]
fn a_hello_has_at_most_four_kibibytes() {
    let (_, end) = decode(&hex("00001001 0001"), 1);
    assert!(matches!(end, Err(WireError::Oversized { kind: 1, limit: 4096, .. })));
    let mut long = Hello::default();
    long.offers.push("x".repeat(4096));
    assert!(matches!(Channel::with_hello(long), Err(WireError::Oversized { .. })));
}

#[test]
fn the_version_ranges_must_meet() {
    for (range, meets) in [((1, 9), true), ((0, 1), true), ((2, 3), false), ((0, 0), false)] {
        let mut theirs = hello(|hello| (hello.min_version, hello.max_version) = range);
        match deliver(&mut theirs, &mut Channel::new()) {
            Ok(_) => assert!(meets),
            Err(WireError::Version { min, max, .. }) => assert!(!meets && (min, max) == range),
            Err(other) => panic!("{other}"),
        }
    }
}

#[test]
fn a_peer_that_needs_what_we_lack_is_refused_by_name() {
    let mut worker = hello(|hello| hello.needs = vec!["gpu".into(), "tls\n".into()]);
    let mut supervisor = hello(|hello| hello.offers = vec!["gpu".into()]);
    assert_eq!(deliver(&mut worker, &mut supervisor), Err(WireError::Capability("tls\n".into())));
    let reason = r#"the other end needs the capability "tls\n", which we lack"#;
    assert_eq!(deliver(&mut supervisor, &mut worker), Err(WireError::Refused(reason.into())));
}

#[test]
fn a_frame_that_the_other_end_would_refuse_is_not_sent_and_the_channel_carries_on() {
    let (mut small, mut sender) = (hello(|hello| hello.max_frame = 1), Channel::new());
    deliver(&mut small, &mut sender).unwrap();
    let message = |length: usize| Frame::Message(vec![0; length].into());
    let refusal = sender.send(&message(16_385));
    assert!(matches!(refusal, Err(WireError::Oversized { length: 16_385, limit: 16_384, .. })));
    sender.send(&message(16_384)).unwrap();
    assert_eq!(deliver(&mut sender, &mut small).unwrap()[1..], [message(16_384)]);

    small.receive(&hex("00004001 000c"));
    assert!(matches!(small.poll_frame(), Err(WireError::Oversized { limit: 16_384, .. })));
}

#[test]
fn either_end_may_speak_at_once_and_either_answers_pings() {
    let (mut supervisor, mut worker) = (Channel::new(), Channel::new());
    supervisor.send(&Frame::Ping(1)).unwrap();
    worker.send(&Frame::Ping(2)).unwrap();
    assert_eq!(deliver(&mut supervisor, &mut worker).unwrap()[1..], [Frame::Ping(1)]);
    let from_worker = deliver(&mut worker, &mut supervisor).unwrap();
    assert_eq!(from_worker[1..], [Frame::Ping(2), Frame::Pong(1)]);
    assert_eq!(deliver(&mut supervisor, &mut worker).unwrap(), [Frame::Pong(2)]);
}
