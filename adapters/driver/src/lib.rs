//! The event loop, OS calls and worker's side of unwedge, on no runtime in particular.
//!
//! With a runtime, depend on `unwedge-tokio`, `unwedge-smol` or `unwedge-async-std`, which
//! re-export all of this. Without one, use [`blocking`]:
//!
//! ```
//! use unwedge_driver::{Command, blocking};
//!
//! let outcome = blocking::run(Command::new("echo").arg("hello"))?;
//! assert!(outcome.success());
//! assert_eq!(outcome.stdout().text(), "hello\n");
//! # Ok::<(), unwedge_driver::Error>(())
//! ```

pub mod blocking;
pub mod diagnosis;
pub mod health;
pub mod journal;
#[doc(hidden)]
pub mod os;
pub mod runtime;
pub mod stream;

mod child;
mod driver;
mod engine;
mod error;
mod handle;
mod inspect;
mod socket;
mod supervisor;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bytes::Bytes;
pub use child::capture::Captured;
pub use child::command::{Command, KillMode};
pub use child::stdio::{Output, Stdin};
pub use driver::Driver;
pub use error::Error;
pub use handle::event::{Event, Snapshot};
pub use handle::outcome::Outcome;
pub use handle::peer::{Events, Peer};
pub use os::{Containment, Keeper, Member, ParseSignalError, Signal, now};
pub use socket::acceptor::Acceptor;
pub use socket::connection::Connection;
pub use supervisor::{Builder, Supervisor};
pub use unwedge_core::{
    Activity, Cause, Ending, Evidence, Exit, Health, Limit, PeerKind, Policy, PolicyBuilder,
    PolicyError, Step, Time, Verdict, wire,
};
pub use worker::{CancelReason, Worker};

/// Runs the caller's code, named by `what`. Its panic is an error, so that it ends no other peer.
fn contain<T>(what: &str, code: impl FnOnce() -> T) -> std::io::Result<T> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|_| {
        tracing::error!("{what} panicked");
        std::io::Error::other(format!("{what} panicked"))
    })
}

/// Locks a mutex even if a panic poisoned it: peers must still be removed after one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
