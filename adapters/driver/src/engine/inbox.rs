//! What other threads hand to the loop: new peers, rings of bells, and the request to drain.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use mio::Registry;

use super::session::Session;
use super::source::{Ready, Source};
use crate::handle::waiters::Waiters;
use crate::os::{Bell, Os};
use crate::runtime::Task;
use crate::{Error, lock};

/// What a loop shares with its handles.
pub(crate) struct Shared {
    pub os: Arc<dyn Os>,
    pub registry: Option<Arc<Registry>>,
    pub spawner: Box<dyn Fn(Task) + Send + Sync>,
    pub max_connections: usize,
    pub max_frame: u32,
    pub has_journal: bool,
    /// How many drains have been asked for. It changes only under the inbox's lock.
    pub drains: Arc<AtomicU64>,
    pub inbox: Mutex<Inbox>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    pub arrivals: Vec<Session>,
    /// For each slot, the sources that have rung; and the slots for which any has.
    pub rung: Vec<Ready>,
    pub rung_slots: Vec<usize>,
    pub drain: Option<Duration>,
    pub draining: bool,
    /// Whether the last `Supervisor` has been dropped, so that no peer can arrive.
    pub abandoned: bool,
    pub stopped: bool,
    pub waker: Option<Waker>,
    /// Tasks that wait for there to be no peers.
    pub empty_waiters: Waiters,
    /// Acceptors, which give up once no peer is admitted.
    pub acceptors: Waiters,
    vacant: Vec<usize>,
    connections: usize,
}

impl Inbox {
    pub fn peers(&self) -> usize {
        self.rung.len() - self.vacant.len()
    }

    pub fn admits(&self) -> Result<(), Error> {
        match self {
            Self { stopped: true, .. } => Err(Error::Stopped),
            Self { draining: true, .. } => Err(Error::Draining),
            _ => Ok(()),
        }
    }
}

impl Shared {
    /// Changes the inbox and wakes the loop.
    pub fn post<T>(&self, change: impl FnOnce(&mut Inbox) -> T) -> T {
        let mut inbox = lock(&self.inbox);
        let result = change(&mut inbox);
        let waker = inbox.waker.take();
        let acceptors = inbox.admits().is_err().then(|| inbox.acceptors.take());
        drop(inbox);
        waker.into_iter().for_each(Waker::wake);
        acceptors.into_iter().flatten().for_each(Waker::wake);
        result
    }

    /// Reserves a place for a peer, before anything is started that would have to be undone.
    pub fn reserve(self: &Arc<Self>, connection: bool) -> Result<Seat, Error> {
        let mut inbox = lock(&self.inbox);
        inbox.admits()?;
        if connection && inbox.connections >= self.max_connections {
            return Err(Error::TooManyConnections(self.max_connections));
        }
        inbox.connections += usize::from(connection);
        let slot = inbox.vacant.pop().unwrap_or_else(|| {
            inbox.rung.push(Ready::NONE);
            inbox.rung.len() - 1
        });
        Ok(Seat { shared: self.clone(), slot, connection })
    }

    /// Hands a peer to the loop, or removes it if the loop can no longer take it.
    pub fn submit(&self, session: Session) -> Result<(), Error> {
        let refused = self.post(|inbox| match inbox.admits() {
            Ok(()) => {
                inbox.arrivals.push(session);
                None
            }
            Err(error) => Some((error, session)),
        });
        // The session is dropped here, outside the lock that its seat needs.
        refused.map_or(Ok(()), |(error, _)| Err(error))
    }
}

/// A peer's place in the loop. Dropping it frees the place.
pub(crate) struct Seat {
    pub shared: Arc<Shared>,
    pub slot: usize,
    connection: bool,
}

impl Seat {
    pub fn bell(&self, source: Source) -> Bell {
        let ring = Ring { shared: Arc::downgrade(&self.shared), slot: self.slot, source };
        Bell {
            registry: self.shared.registry.clone(),
            token: source.token(self.slot),
            waker: Arc::new(ring).into(),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut inbox = lock(&self.shared.inbox);
        inbox.connections -= usize::from(self.connection);
        inbox.vacant.push(self.slot);
        if inbox.peers() == 0 {
            let waiters = inbox.empty_waiters.take();
            drop(inbox);
            waiters.for_each(Waker::wake);
        }
    }
}

struct Ring {
    /// Weak, so that a handle or a kill action that outlives the loop keeps no descriptor open.
    shared: Weak<Shared>,
    slot: usize,
    source: Source,
}

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let Some(shared) = self.shared.upgrade() else { return };
        shared.post(|inbox| {
            if inbox.rung[self.slot] == Ready::NONE {
                inbox.rung_slots.push(self.slot);
            }
            inbox.rung[self.slot].set(self.source);
        });
    }
}
