//! async-std's tasks and timer, and the reactor that it runs on.

use std::io;
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};
use std::time::Duration;

use async_io::Async;
use unwedge_driver::runtime::{Readiness, Runtime, Task, Timer};

/// async-std's global runtime.
///
/// It never shuts down, so its peers are not killed when `main` returns. Drain the supervisor
/// first, use a keeper, or run the [`Driver`](crate::Driver) yourself.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct AsyncStd;

impl Runtime for AsyncStd {
    fn spawn(&self, task: Task) {
        async_std::task::spawn(task);
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Alarm(Box::pin(std::future::pending())))
    }

    fn watch(&self, source: OwnedFd) -> io::Result<Box<dyn Readiness>> {
        Ok(Box::new(Registered(Async::new_nonblocking(source)?)))
    }
}

struct Alarm(Task);

impl Timer for Alarm {
    fn set(&mut self, after: Duration) {
        self.0 = Box::pin(async_std::task::sleep(after));
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

struct Registered(Async<OwnedFd>);

impl Readiness for Registered {
    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_readable(cx)
    }
}
