//! The extension point: what a runtime must provide. `docs/runtimes.md` walks through it.
//!
//! The loop keeps all of its descriptors in one epoll or kqueue instance of its own. So a runtime
//! need only run a task, keep a timer, and say when a descriptor becomes readable.

use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd;
use std::task::{Context, Poll};
use std::time::Duration;

pub use super::acceptor::{Listener, Listening};
pub use crate::engine::Task;
pub use crate::peers::child::adopt::{Adoptable, Adoption};
pub use crate::peers::connection::Transport;

/// An async runtime.
pub trait Runtime: Send + Sync + 'static {
    /// Runs `task` in the background.
    fn spawn(&self, task: Task);

    /// A timer that is not yet set.
    fn timer(&self) -> Box<dyn Timer>;

    /// The clock by which a [response stream](crate::stream) is watched. Only a runtime whose
    /// timers run on a virtual clock need provide it.
    fn now(&self) -> crate::Time {
        crate::now()
    }

    /// Starts to watch a descriptor for reading.
    ///
    /// # Errors
    /// If the runtime cannot register it.
    #[cfg(unix)]
    fn watch(&self, source: OwnedFd) -> io::Result<Box<dyn Readiness>>;
}

/// A timer that can be set again and again. It may fire early or late.
pub trait Timer: Send {
    /// Sets it to fire `after` this long, which is at most a day, in place of any earlier setting.
    fn set(&mut self, after: Duration);

    /// Ready once it has fired. It is set before it is polled, and again after each time it fires.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()>;
}

/// The readiness of one descriptor.
pub trait Readiness: Send {
    /// Ready if the descriptor may have become readable since this was last ready.
    ///
    /// The caller then reads until there is nothing left, so edge triggering is enough, and a
    /// spurious result is harmless.
    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;
}
