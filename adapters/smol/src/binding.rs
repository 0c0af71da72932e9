//! smol's tasks, timer and reactor.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use smol::{Async, Executor};
use unwedge_driver::runtime::{Readiness, Runtime, Task, Timer};

/// A smol executor: the global one by default, or one of your own.
///
/// The global executor is never dropped, so its peers are not killed when `main` returns. Drain
/// the supervisor first, or use a keeper or an executor of your own.
#[derive(Clone, Debug, Default)]
pub struct Smol(Option<Weak<Executor<'static>>>);

impl From<&Arc<Executor<'static>>> for Smol {
    /// This does not keep the executor alive. Dropping it kills and reaps the peers.
    fn from(executor: &Arc<Executor<'static>>) -> Self {
        Self(Some(Arc::downgrade(executor)))
    }
}

impl Runtime for Smol {
    fn spawn(&self, task: Task) {
        match self.0.as_ref().map(Weak::upgrade) {
            None => smol::spawn(task).detach(),
            Some(Some(executor)) => executor.spawn(task).detach(),
            Some(None) => drop(task),
        }
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Alarm(smol::Timer::never()))
    }

    fn watch(&self, source: OwnedFd) -> io::Result<Box<dyn Readiness>> {
        Ok(Box::new(Registered(Async::new_nonblocking(source)?)))
    }
}

struct Alarm(smol::Timer);

impl Timer for Alarm {
    fn set(&mut self, after: Duration) {
        self.0.set_after(after);
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx).map(drop)
    }
}

struct Registered(Async<OwnedFd>);

impl Readiness for Registered {
    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_readable(cx)
    }
}
