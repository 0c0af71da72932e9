//! What is life on a control channel, besides a worker's whole frames.

use crate::Input;
use crate::wire::Frame;

/// A ping or a pong waits behind a long frame, so each this much of one that moves is life. A
/// trickle is not.
const STEP: usize = 16 * 1024;

/// Whether a long frame has shown life by moving from `before` bytes to `after`.
#[inline]
pub fn long_frame_moved(before: usize, after: usize) -> bool {
    after / STEP > before / STEP
}

/// What a frame from its supervisor tells a worker, to which nothing is owed but life.
pub fn of_supervisor(frame: &Frame) -> Input {
    let is_handshake = matches!(frame, Frame::Hello(_) | Frame::Pong(_));
    frame.input().filter(|_| is_handshake).unwrap_or(Input::Life)
}
