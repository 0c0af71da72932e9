//! Any async stream, as a pipe.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};

use crate::contain;
use crate::sys::{Pipe, Registration};

const WHAT: &str = "a connection's stream";

pub(super) struct StreamPipe<S> {
    /// `None` once it has panicked.
    stream: Option<Pin<Box<S>>>,
    waker: Waker,
}

impl<S> StreamPipe<S> {
    pub fn new(stream: S) -> Self {
        Self { stream: Some(Box::pin(stream)), waker: Waker::noop().clone() }
    }

    fn discard(&mut self) {
        let stream = self.stream.take();
        let _ = contain(WHAT, || drop(stream));
    }

    fn attempt<T>(
        &mut self,
        poll: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> io::Result<T> {
        let stream = self.stream.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.as_mut();
        let polled = contain(WHAT, || poll(stream, &mut Context::from_waker(&self.waker)));
        // The wake-up has the loop read the stream, which is how its end is reported.
        let polled = polled.inspect_err(|_| {
            self.discard();
            self.waker.wake_by_ref();
        });
        match polled? {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {
                self.waker.wake_by_ref();
                Err(io::ErrorKind::WouldBlock.into())
            }
            Poll::Ready(result) => result,
            Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Send> Pipe for StreamPipe<S> {
    fn attach(&mut self, registration: &Registration) -> io::Result<()> {
        self.waker = registration.waker().clone();
        Ok(())
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.attempt(|stream, cx| stream.poll_read(cx, buffer))?;
        if length <= buffer.len() { Ok(length) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|stream, cx| stream.poll_write(cx, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(S::poll_flush)
    }

    fn shutdown(&mut self) -> io::Result<()> {
        self.attempt(S::poll_close)
    }

    fn available(&mut self) -> Option<usize> {
        None
    }
}

impl<S> Drop for StreamPipe<S> {
    fn drop(&mut self) {
        self.discard();
    }
}

impl<S> fmt::Debug for StreamPipe<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamPipe").finish_non_exhaustive()
    }
}
