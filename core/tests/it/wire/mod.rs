//! The control channel, in both roles.

mod bad_input;
mod golden_bytes;
mod handshake;
mod send_order;

use unwedge_core::wire::{Channel, Frame, WireError};

use crate::checkers::decoding::decode;

const HELLO: &str = "0000000f 0001 756e7765646765 01 01 80808008 00 00";

fn hex(digits: &str) -> Vec<u8> {
    let digits = digits.replace(' ', "");
    let byte = |at: usize| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Everything that `channel` has to write.
fn written(channel: &mut Channel) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let pending @ [_, ..] = channel.pending() {
        let length = pending.len();
        bytes.extend_from_slice(pending);
        channel.advance(length);
    }
    assert_eq!(channel.unsent(), 0);
    bytes
}

/// A channel whose Hello has been written, and which has had the other end's.
fn greeted() -> Channel {
    let mut channel = Channel::new();
    written(&mut channel);
    channel.receive(&hex(HELLO));
    assert!(matches!(channel.poll_frame(), Ok(Some(Frame::Hello(_)))));
    channel
}

/// What `bytes` mean after a Hello, which is the same whole and a byte at a time.
fn read(bytes: &[u8]) -> (Vec<Frame>, Result<(), WireError>) {
    let bytes = [&hex(HELLO), bytes].concat();
    let (mut frames, end) = decode(&bytes, usize::MAX);
    assert_eq!(decode(&bytes, 1), (frames.clone(), end.clone()));
    frames.remove(0);
    (frames, end)
}
