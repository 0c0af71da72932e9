//! How a source gets its peer serviced.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::task::Waker;

pub(crate) use mio::Registry;
use mio::unix::SourceFd;
use mio::{Interest, Token};

/// Wakes the loop for one source of one peer. Spurious wake-ups are harmless.
#[derive(Clone, Debug)]
pub struct Registration {
    pub(crate) registry: Option<Arc<Registry>>,
    pub(crate) token: usize,
    pub(crate) waker: Waker,
}

impl Registration {
    /// Wakes it each time that `fd` becomes readable. Edge-triggered; ends when `fd` is closed.
    pub fn watch(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.register(fd, Interest::READABLE)
    }

    /// A waker that does the same.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    pub(crate) fn register(&self, fd: BorrowedFd<'_>, interest: Interest) -> io::Result<()> {
        let registry = self.registry.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        registry.register(&mut SourceFd(&fd.as_raw_fd()), Token(self.token), interest)
    }
}
