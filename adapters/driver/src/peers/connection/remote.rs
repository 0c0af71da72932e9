//! The far end of a connection, which we remove by closing it and running the caller's action.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use unwedge_core::wire::{Channel, Frame};
use unwedge_core::{Input, PeerKind, Policy};

use super::KillAction;
use crate::engine::inbox::{Shared, SlotGuard};
use crate::engine::recording_core::Witness;
use crate::engine::session::{Body, Session};
use crate::engine::source::Source;
use crate::handle::link::Link;
use crate::handle::mailbox::Mailbox;
use crate::peers::control::Far;
use crate::{Connection, Error, Peer, contain};

/// How much of its supervisor's messages a worker holds. Past this it stops reading.
const WORKER_INBOX: usize = 16 * 1024 * 1024;

pub(crate) struct Remote {
    action: Option<KillAction>,
    /// While the action runs: whether it has succeeded.
    done: Option<Arc<AtomicBool>>,
}

impl Remote {
    /// Starts the action, now that the connection has been closed.
    pub fn remove(&mut self, guard: &SlotGuard, witness: &mut Witness<'_>) {
        if let Some(mut action) = self.action.take() {
            let done = self.done.insert(Arc::default()).clone();
            let (registration, peer) = (guard.registration(Source::Helper).waker, witness.id);
            (guard.shared.spawner)(Box::pin(async move {
                let action = poll_fn(|cx| contain("the kill action", || action.as_mut().poll(cx))?);
                match action.await {
                    Ok(()) => done.store(true, Ordering::Release),
                    Err(error) => tracing::error!(%peer, %error, "the kill action failed"),
                }
                registration.wake();
            }));
        }
        if self.done.is_none() {
            witness.tell(Input::Gone);
        }
    }

    pub fn check(&mut self, witness: &mut Witness<'_>) {
        if self.done.as_ref().is_some_and(|done| done.load(Ordering::Acquire)) {
            witness.tell(Input::Gone);
        }
    }
}

/// Hands a connection to the loop.
pub(crate) fn attach(
    shared: &Arc<Shared>,
    connection: Connection,
    policy: &Policy,
    far: Far,
) -> Result<Peer, Error> {
    let Connection { mut pipe, kill_action, address, .. } = connection;
    let guard = shared.reserve(true).inspect_err(|error| {
        // A courtesy that must not wait: a fresh connection has room for these few bytes.
        let mut channel = Channel::new();
        if channel.send(&Frame::Refuse(error.to_string())).is_ok() {
            let _ = pipe.write(channel.pending()).and_then(|_| pipe.flush());
        }
    })?;
    pipe.attach(&guard.registration(Source::Channel))?;
    let link = Link::new(pipe, shared.max_frame)?;
    let mut mailbox = Mailbox::new(&guard, None, Some(link), None);
    mailbox.address = address;
    if far == Far::Supervisor {
        mailbox.state().capacity = WORKER_INBOX;
    }
    let kind = PeerKind::socket().cancellable(far == Far::Worker);
    let body = Body::Remote(Remote { action: kill_action, done: None });
    Session::start(guard, policy.clone(), kind, far, mailbox, body)
}
