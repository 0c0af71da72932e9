//! Reads any bytes as what the other end of a channel sent.

use unwedge_core::wire::{Channel, Frame, WireError};

pub fn check(bytes: &[u8]) {
    let Some((&piece, bytes)) = bytes.split_first() else { return };
    // Without a Hello in front, next to nothing would get past the first header.
    let greeted = [Channel::new().pending(), bytes].concat();
    for bytes in [bytes, &greeted] {
        let whole = decode(bytes, usize::MAX);
        assert_eq!(decode(bytes, usize::from(piece) + 1), whole, "splitting changed the meaning");
    }
}

/// The frames in `bytes` when they arrive `piece` at a time, and how the channel ends.
pub fn decode(bytes: &[u8], piece: usize) -> (Vec<Frame>, Result<(), WireError>) {
    let (mut channel, mut frames) = (Channel::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        channel.receive(piece);
        loop {
            match channel.poll_frame() {
                Ok(Some(frame)) => frames.push(frame),
                Ok(None) => break,
                Err(error) => {
                    channel.receive(bytes);
                    assert_eq!(channel.poll_frame(), Err(error.clone()), "an error is final");
                    assert_eq!(channel.unread(), 0);
                    assert!(!error.to_string().contains(char::is_control), "{error:?}");
                    return (frames, Err(error));
                }
            }
        }
        assert!(channel.unread() <= bytes.len());
        assert!(channel.unsent() <= 32, "an end that never reads made us queue replies");
    }
    (frames, channel.finish())
}
