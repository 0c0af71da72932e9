//! What breaks the protocol ends the channel with a typed error; what is merely new does not.

use bytes::Bytes;
use unwedge_core::Ending;
use unwedge_core::wire::{Channel, DEFAULT_MAX_FRAME, Frame, Response, WireError};

use super::{greeted, hex, read, written};

#[test]
fn a_malformed_body_names_its_kind() {
    for (kind, bytes, fault) in [
        (2, "00000000 0002", "no reason"),
        (3, "00000000 0003", "no number"),
        (3, "00000005 0003 ffffffff10", "a number past 32 bits"),
        (3, "00000006 0003 808080808000", "a varint of six bytes"),
        (4, "00000002 0004 01 00", "a trailing byte"),
        (5, "00000001 0005 00", "a body where none belongs"),
        (6, "00000002 0006 01ff", "invalid UTF-8"),
        (6, "00000002 0006 0561", "a string past the end"),
        (7, "00000004 0007 00 00 00 02", "an option that is neither 0 nor 1"),
        (8, "00000001 0008 05", "one total"),
        (9, "00000001 0009 00", "no payload"),
        (10, "00000001 000a 00", "a body where none belongs"),
        (11, "00000001 000b 80", "an unfinished varint"),
        (13, "0000000b 000d 00 ffffffffffffffff7f 00", "a count that cannot be allocated"),
        (15, "00000003 000f 01 02 03", "three totals"),
    ] {
        let bytes = hex(&format!("00000000 000a {bytes} 00000000 000a"));
        assert_eq!(read(&bytes), (vec![Frame::Idle], Err(WireError::Malformed(kind))), "{fault}");
    }
}

#[test]
fn an_oversized_frame_is_refused_on_its_header_alone() {
    for (header, expected) in [
        ("01000001 000c", (12, 16_777_217, DEFAULT_MAX_FRAME)),
        ("ffffffff 7fff", (0x7fff, 4_294_967_295, DEFAULT_MAX_FRAME)),
        ("00010001 000d", (13, 65_537, 65_536)),
    ] {
        let (_, Err(WireError::Oversized { kind, length, limit, .. })) = read(&hex(header)) else {
            panic!("{header} was accepted");
        };
        assert_eq!((kind, length, limit), expected);
    }
    assert_eq!(
        read(&hex("01000000 000c")).1,
        Err(WireError::Truncated),
        "the limit itself is fine"
    );
}

#[test]
fn an_end_inside_any_frame_is_an_error() {
    for bytes in [hex("00000002 000c 6f6b"), hex("00000002 7fff 6f6b")] {
        for end in 1..bytes.len() {
            assert_eq!(read(&bytes[..end]), (vec![], Err(WireError::Truncated)));
        }
    }
}

#[test]
fn an_unknown_kind_is_skipped_without_being_held() {
    assert_eq!(read(&hex("00000000 0000 00000001 0012 ff 00000000 000a")).0, [Frame::Idle]);

    let mut channel = greeted();
    channel.receive(&hex("00100000 8000"));
    for _ in 0..256 {
        assert_eq!(channel.poll_frame(), Ok(None));
        channel.receive(&[0xff; 4096]);
        assert_eq!(channel.unread(), 0);
    }
    assert_eq!(channel.finish(), Ok(()));
}

#[test]
fn an_unknown_status_never_passes_for_success() {
    assert_eq!(read(&hex("00000002 0009 04 00")).0, [Frame::Result(Ending::Failed, Bytes::new())]);
}

#[test]
fn a_padded_varint_is_accepted() {
    assert_eq!(read(&hex("00000005 0004 8180808000")).0, [Frame::Pong(1)]);
}

#[test]
fn a_head_has_at_most_256_headers_in_either_direction() {
    let mut head = Response::new(0);
    head.headers = vec![(String::new(), Bytes::new()); 256];
    let mut channel = greeted();
    channel.send(&Frame::TunnelStart(head.clone())).unwrap();
    assert_eq!(read(&written(&mut channel)).0, [Frame::TunnelStart(head.clone())]);

    head.headers.push(Default::default());
    assert_eq!(channel.send(&Frame::TunnelStart(head)), Err(WireError::Malformed(13)));
    assert_eq!(channel.unsent(), 0);
    let bytes = [hex("00000205 000d 00 8102"), vec![0; 514]].concat();
    assert_eq!(read(&bytes).1, Err(WireError::Malformed(13)));
}

#[test]
fn the_other_end_is_told_why_once_and_a_refusal_is_not_answered() {
    let mut channel = greeted();
    channel.receive(&hex("00000000 0003"));
    channel.poll_frame().unwrap_err();
    channel.poll_frame().unwrap_err();
    let reason = "a frame of kind 3 has a malformed body";
    let refusal = written(&mut channel);
    assert_eq!(refusal, [&hex("00000027 0002 26"), reason.as_bytes()].concat());

    let mut refused = greeted();
    refused.receive(&refusal);
    assert_eq!(refused.poll_frame(), Err(WireError::Refused(reason.into())));
    assert_eq!(refused.unsent(), 0);
}

#[test]
fn only_the_start_of_a_long_refusal_is_kept() {
    let (mut ours, mut theirs) = (Channel::new(), Channel::new());
    theirs.send(&Frame::Refuse("xé".repeat(100_000))).unwrap();
    ours.receive(theirs.pending());
    assert!(matches!(ours.poll_frame(), Ok(Some(Frame::Hello(_)))));
    assert_eq!(ours.poll_frame(), Err(WireError::Refused("xé".repeat(341) + "x")));
}
