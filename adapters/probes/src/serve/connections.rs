//! The server's open connections, and which to close when there are too many.
//!
//! A newcomer is never refused, since it may be the orchestrator. Room is made at the cost of
//! whichever connection has been silent the longest.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Resource, getrlimit};
use tokio::task::AbortHandle;

/// At some 25 KiB each, these cost at most 25 MiB.
const MOST: usize = 1024;

pub(super) struct Connections {
    /// Oldest first.
    open: VecDeque<Connection>,
    limit: usize,
}

struct Connection {
    task: AbortHandle,
    /// Whether its request has arrived.
    asked: Arc<AtomicBool>,
}

impl Connections {
    pub(super) fn new() -> Self {
        // The other half is left to the process whose health this reports.
        let half = getrlimit(Resource::Nofile).current.and_then(|n| usize::try_from(n / 2).ok());
        Self { open: VecDeque::new(), limit: half.unwrap_or(MOST).clamp(1, MOST) }
    }

    /// Spawns `serve`, which sets its flag when the request is in.
    pub(super) fn admit<F>(&mut self, serve: impl FnOnce(Arc<AtomicBool>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.open.retain(|connection| !connection.task.is_finished());
        if self.open.len() >= self.limit {
            // The newest are spared, since their requests may be on the way. If all the older
            // ones have asked, the flood is of requests, and the first of them gives way.
            let mut older = self.open.iter().take(self.limit - self.limit / 4);
            let silent = older.position(|connection| !connection.asked.load(Ordering::Relaxed));
            self.open.remove(silent.unwrap_or(0));
        }
        let asked = Arc::<AtomicBool>::default();
        let task = tokio::spawn(serve(asked.clone())).abort_handle();
        self.open.push_back(Connection { task, asked });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}
