//! A pong never waits behind a body, and never lands inside a frame.

use unwedge_core::wire::Frame;

use super::{greeted, hex, read, written};

#[test]
fn a_pong_overtakes_all_but_the_chunk_that_is_being_written() {
    let mut channel = greeted();
    channel.send(&Frame::TunnelBody(vec![7; 40_000].into())).unwrap();
    let mut bytes = channel.pending()[..10].to_vec();
    channel.advance(10);
    channel.receive(&hex("00000001 0003 09"));
    channel.poll_frame().unwrap();
    bytes.extend(written(&mut channel));

    let chunk = |length: usize| Frame::TunnelBody(vec![7; length].into());
    assert_eq!(read(&bytes).0, [chunk(16_384), Frame::Pong(9), chunk(16_384), chunk(7232)]);
}

#[test]
fn small_frames_go_out_together_and_cancel_goes_first() {
    let mut channel = greeted();
    let message = Frame::Message(vec![0; 1018].into());
    for _ in 0..20 {
        channel.send(&message).unwrap();
    }
    channel.send(&Frame::Cancel).unwrap();
    assert_eq!(channel.unsent(), 20 * 1024 + 6);
    assert_eq!(channel.pending(), hex("00000000 0005"));
    channel.advance(usize::MAX);
    assert_eq!(channel.pending().len(), 16 * 1024);
    channel.advance(usize::MAX);
    assert_eq!(channel.pending().len(), 4 * 1024);
}

#[test]
fn a_flood_of_pings_is_answered_by_the_first_pong_and_the_latest() {
    let mut channel = greeted();
    for number in 1..=100 {
        channel.receive(&[0, 0, 0, 1, 0, 3, number]);
        assert_eq!(channel.poll_frame(), Ok(Some(Frame::Ping(number.into()))));
    }
    assert_eq!(read(&written(&mut channel)).0, [Frame::Pong(1), Frame::Pong(100)]);
}
