//! Reading a child's stdout or stderr.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_io::{AsyncBufRead, AsyncRead};

use super::Lines;
use super::queue::Reader;
use crate::sys::Standard;
use crate::{Error, Peer};

/// A child's stdout or stderr, under [`Output::piped`](crate::Output::piped). It reaches EOF when
/// the child's tree closes the stream or ends. This is a handle to the peer too.
///
/// It implements `AsyncRead` and `AsyncBufRead`: those of the futures crates, and with
/// `unwedge-tokio` also tokio's. For `std::io`, see [`BlockOn`](crate::blocking::BlockOn).
///
/// Dropping it does not disturb the child: later output is thrown away, and
/// [`Outcome::output_lost`](crate::Outcome::output_lost) says so.
#[must_use = "output that nobody reads holds the child up"]
pub struct ChildOutput {
    peer: Peer,
    which: Standard,
    buffer: Vec<u8>,
    consumed: usize,
}

impl Peer {
    /// Takes the child's stdout, to read from its first byte.
    ///
    /// # Errors
    /// If it is not [`Output::piped`](crate::Output::piped), has been taken, or overflowed while
    /// you only awaited the peer.
    pub fn take_stdout(&self) -> Result<ChildOutput, Error> {
        self.take_output(Standard::Stdout)
    }

    /// As [`take_stdout`](Self::take_stdout), for its stderr.
    ///
    /// # Errors
    /// As for that.
    pub fn take_stderr(&self) -> Result<ChildOutput, Error> {
        self.take_output(Standard::Stderr)
    }

    fn take_output(&self, which: Standard) -> Result<ChildOutput, Error> {
        let refusal = match self.mailbox().state().piped[which as usize].as_deref_mut() {
            None => "that stream of the child's is not piped: use Output::piped()",
            Some(queue) if queue.reader != Reader::Untaken => "that stream has been taken already",
            Some(queue) if queue.lost => "that stream has overflowed: take it before you wait",
            Some(queue) => {
                queue.reader = Reader::Taken;
                return Ok(ChildOutput {
                    peer: self.clone(),
                    which,
                    buffer: Vec::new(),
                    consumed: 0,
                });
            }
        };
        Err(Error::Misuse(refusal))
    }
}

impl ChildOutput {
    /// Reads it as lines. Only the first `limit` bytes of each line are kept, so that a child
    /// cannot exhaust memory with one long line.
    pub fn bounded_lines(self, limit: usize) -> Lines {
        Lines::new(self, limit)
    }

    /// The bytes that have arrived and are not yet consumed. None are left only at EOF.
    pub(super) fn poll_bytes(&mut self, cx: &mut Context<'_>) -> Poll<&[u8]> {
        if self.consumed == self.buffer.len() {
            (self.buffer, self.consumed) = (Vec::new(), 0);
            self.buffer = ready!(self.peer.mailbox().consume(|state| {
                let over = state.outcome.is_some();
                let Some(queue) = &mut state.piped[self.which as usize] else {
                    return Poll::Ready(Vec::new());
                };
                if queue.bytes.is_empty() && !queue.ended && !over {
                    queue.waker = Some(cx.waker().clone());
                    return Poll::Pending;
                }
                state.moved |= !queue.bytes.is_empty();
                Poll::Ready(std::mem::take(&mut queue.bytes))
            }));
        }
        Poll::Ready(&self.buffer[self.consumed..])
    }

    pub(super) fn advance(&mut self, length: usize) {
        self.consumed = self.consumed.saturating_add(length).min(self.buffer.len());
        if length > 0 && self.consumed < self.buffer.len() {
            // The loop need not wake for this. It looks before it says that we have stalled.
            self.peer.mailbox().state().moved = true;
        }
    }
}

impl AsyncRead for ChildOutput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let length = io::Read::read(&mut ready!(self.poll_bytes(cx)), into)?;
        self.advance(length);
        Poll::Ready(Ok(length))
    }
}

impl AsyncBufRead for ChildOutput {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        self.get_mut().poll_bytes(cx).map(Ok)
    }

    fn consume(mut self: Pin<&mut Self>, length: usize) {
        self.advance(length);
    }
}

impl Drop for ChildOutput {
    fn drop(&mut self) {
        self.peer.mailbox().consume(|state| {
            if let Some(queue) = &mut state.piped[self.which as usize] {
                queue.lost |= !queue.bytes.is_empty() || self.consumed < self.buffer.len();
                (queue.reader, queue.bytes) = (Reader::Dropped, Vec::new());
            }
        });
    }
}

impl fmt::Debug for ChildOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChildOutput").field("peer", &self.peer).finish_non_exhaustive()
    }
}
