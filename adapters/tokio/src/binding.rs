//! tokio's tasks, timer and reactor.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::Handle;
use tokio::time::{Instant, Sleep};
use unwedge_driver::runtime::{Readiness, Runtime, Task, Timer};

/// A tokio runtime, which must have I/O and time enabled.
#[derive(Clone, Debug)]
pub struct Tokio(Handle);

impl Default for Tokio {
    /// The current runtime.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    fn default() -> Self {
        Self(Handle::current())
    }
}

impl From<Handle> for Tokio {
    fn from(handle: Handle) -> Self {
        Self(handle)
    }
}

impl Runtime for Tokio {
    fn spawn(&self, task: Task) {
        self.0.spawn(task);
    }

    fn timer(&self) -> Box<dyn Timer> {
        let _context = self.0.enter();
        Box::new(Alarm(Box::pin(tokio::time::sleep(Duration::MAX))))
    }

    fn watch(&self, source: OwnedFd) -> io::Result<Box<dyn Readiness>> {
        let _context = self.0.enter();
        // SAFETY: An `OwnedFd` stays open, with one number, until the `AsyncFd` drops it.
        let source = unsafe { AsyncFd::register_with_interest(source, Interest::READABLE) };
        Ok(Box::new(Registered(source?)))
    }
}

struct Alarm(Pin<Box<Sleep>>);

impl Timer for Alarm {
    fn set(&mut self, after: Duration) {
        self.0.as_mut().reset(Instant::now() + after);
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

struct Registered(AsyncFd<OwnedFd>);

impl Readiness for Registered {
    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_read_ready(cx).map_ok(|mut ready| ready.clear_ready())
    }
}
