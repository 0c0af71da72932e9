//! Telling the application why a dependency is unreachable, which no response body does.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{fmt, io, thread};

/// Changes kept for a listener that is behind.
const BACKLOG: usize = 256;

pub(super) type Listener = Box<dyn FnMut(&Change) + Send>;

/// A dependency was lost, or came back. It displays as a line for a log.
#[derive(Clone, Debug)]
pub struct Change {
    name: Arc<str>,
    failure: Option<String>,
}

impl Change {
    /// The name of the probe.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the dependency is unreachable, or `None` if it has come back.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.failure {
            Some(why) => write!(f, "`{}` is unreachable: {why}", self.name),
            None => write!(f, "`{}` is reachable again", self.name),
        }
    }
}

/// The way to the listener's thread. A log that blocks must not stop the endpoints.
pub(super) struct Changes(SyncSender<Change>);

impl Changes {
    pub(super) fn start(listener: Option<Listener>) -> io::Result<Self> {
        let mut listener = listener.unwrap_or_else(|| Box::new(trace));
        let (sender, changes) = sync_channel(BACKLOG);
        let deliver = move || changes.iter().for_each(|change| listener(&change));
        thread::Builder::new().name("unwedge-changes".into()).spawn(deliver)?;
        Ok(Self(sender))
    }

    pub(super) fn tell(&self, name: &Arc<str>, failure: Option<String>) {
        let _ = self.0.try_send(Change { name: name.clone(), failure });
    }
}

fn trace(change: &Change) {
    match change.failure {
        Some(_) => tracing::warn!("{change}"),
        None => tracing::info!("{change}"),
    }
}
