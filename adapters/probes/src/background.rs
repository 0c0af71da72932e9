//! The private thread on which probes and the stand-alone server run.
//!
//! The client libraries need tokio, and their callers may be on any runtime, or on one that is
//! wedged. The thread starts on first use and sleeps whenever it has nothing to do.

use std::future::pending;
use std::io;
use std::sync::{Mutex, PoisonError};
use std::thread;

use tokio::runtime::{Builder, Handle};

/// The background runtime, started if this is the first call to succeed.
pub(crate) fn handle() -> io::Result<Handle> {
    static RUNTIME: Mutex<Option<Handle>> = Mutex::new(None);

    let mut slot = RUNTIME.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(handle) = &*slot {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .thread_name("unwedge-probe")
        .build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("unwedge-probes".into())
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(slot.insert(handle).clone())
}
