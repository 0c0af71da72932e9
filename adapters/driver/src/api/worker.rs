//! The worker's side of a control channel.
//!
//! A worker runs the same loop as a supervisor, with one peer: its supervisor, held to the terms
//! of a service.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use unwedge_core::wire::{Frame, WireError};
use unwedge_core::{Cause, Ending, Policy};

use super::assignment::Assignment;
use super::runtime::Runtime;
use crate::handle::State;
use crate::peers::connection::{Transport, remote};
use crate::peers::control::native::RemoteRole;
use crate::{Connection, Error, Event, Peer, Supervisor};

/// Long enough to outlast a supervisor's stalls, and short beside TCP's own timeouts.
pub(crate) const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(60);

/// The worker's side of a control channel, with a task on the runtime `R` that answers pings.
///
/// A blocked executor answers none, which is as it should be. For a worker that computes without
/// yielding, use [`blocking::Worker`](crate::blocking::Worker), which has a thread for that.
///
/// Clones share the channel. Dropping the last closes it at once, so only
/// [`finish`](Self::finish) makes sure that what was sent has gone out.
pub struct Worker<R> {
    pub(crate) peer: Peer,
    inherited: bool,
    /// Whether it has said that it takes jobs.
    offered: Arc<AtomicBool>,
    runtime: PhantomData<fn() -> R>,
}

/// Why a worker should stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReason {
    /// Its supervisor asked it to.
    Requested,
    /// The channel closed, or its supervisor refused it.
    SupervisorGone,
    /// Its supervisor stopped answering.
    SupervisorSilent,
}

impl<R: Runtime + Default> Worker<R> {
    /// Takes the control channel that this process was started with.
    ///
    /// Such a channel closes if the supervisor dies, so a supervisor that is merely silent, as it
    /// is when suspended, never cancels the worker.
    ///
    /// # Errors
    /// Of the kind `NotFound`, if this process was not given a control channel.
    pub fn inherit() -> io::Result<Self> {
        Self::with_timeout(Connection::inherited()?, None)
    }

    /// Works for the supervisor at the other end of `stream`, until that is silent for 60 s.
    ///
    /// # Errors
    /// If the system is out of descriptors.
    pub fn connect(stream: impl Transport<R>) -> io::Result<Self> {
        Self::with_timeout(stream, Some(SUPERVISOR_TIMEOUT))
    }

    /// As [`connect`](Self::connect), with your own limit on the supervisor's silence, or none.
    ///
    /// # Errors
    /// If the timeout is zero, or the system is out of descriptors.
    pub fn with_timeout(stream: impl Transport<R>, timeout: Option<Duration>) -> io::Result<Self> {
        Self::on(&Supervisor::<R>::new()?, stream.into_connection()?, timeout)
    }
}

impl<R> Worker<R> {
    pub(crate) fn on(
        host: &Supervisor<R>,
        connection: Connection,
        timeout: Option<Duration>,
    ) -> io::Result<Self> {
        // With no timeout the supervisor is paused, and this only sets how seldom the loop wakes.
        const UNUSED: Duration = Duration::from_secs(3600);
        let policy = Policy::builder().service().startup_timeout(timeout);
        let policy = policy.pong_timeout(timeout.unwrap_or(UNUSED)).build().map_err(|_| {
            io::Error::new(io::ErrorKind::InvalidInput, "the timeout is zero or too long")
        })?;
        let inherited = connection.inherited;
        let peer = remote::attach(host.shared(), connection, &policy, RemoteRole::Supervisor)?;
        if timeout.is_none() {
            peer.pause();
        }
        Ok(Self { peer, inherited, offered: Arc::default(), runtime: PhantomData })
    }

    /// Reports real work, with a note for people that may be empty.
    ///
    /// This never waits. While much is still to be sent, the note is left out and reports in a row
    /// are merged.
    pub fn progress(&self, note: impl Into<String>) {
        let note = note.into();
        if let Some(mut link) = self.peer.mailbox().link() {
            link.report_progress(note);
        }
    }

    /// Says that there is no work. Until its next progress the worker owes only pongs.
    pub fn idle(&self) {
        let _ = self.send_now(&Frame::Idle);
    }

    /// Says that the worker will be silent for up to this long, or until its next progress.
    pub fn declare_wait(&self, span: Duration) {
        let _ = self.send_now(&Frame::Wait(span));
    }

    /// Sends the application's own bytes, waiting while the supervisor is far behind in reading.
    /// A message is life, not progress.
    ///
    /// # Errors
    /// If the channel has closed, or the message is over the supervisor's limit.
    pub async fn send(&self, message: impl Into<Bytes>) -> Result<(), Error> {
        self.peer.send(message).await
    }

    /// Sends a model event, a usage count or a tunnel frame, waiting as [`send`](Self::send) does.
    ///
    /// # Errors
    /// As for [`send`](Self::send), or if the frame is one that the channel sends by itself.
    pub async fn send_frame(&self, frame: &Frame) -> Result<(), Error> {
        if matches!(frame, Frame::Hello(_) | Frame::Ping(_) | Frame::Pong(_) | Frame::Cancel) {
            return Err(Error::Misuse("a worker's Hello, pings and pongs are sent for it"));
        }
        self.peer.send_frame(frame).await
    }

    /// The supervisor's next message, or `None` once the worker is cancelled. Cancel-safe.
    pub async fn receive(&self) -> Option<Bytes> {
        poll_fn(|cx| {
            // Polled first, so that a cancel that comes between the two still wakes this task.
            let event = self.peer.mailbox().poll_event(cx);
            match event {
                Poll::Ready(Some(Event::Message(message))) if !self.was_asked_to_stop() => {
                    Poll::Ready(Some(message))
                }
                Poll::Pending if !self.is_cancelled() => Poll::Pending,
                _ => Poll::Ready(None),
            }
        })
        .await
    }

    /// As [`receive`](Self::receive), for a worker that takes one job at a time: it is Idle until
    /// the message comes, and owes progress from then on. A pool's worker calls
    /// [`take_job`](Self::take_job) instead.
    pub async fn next_job(&self) -> Option<Bytes> {
        self.idle();
        let job = self.receive().await?;
        self.progress("");
        Some(job)
    }

    /// The next job from a [`Pool`](crate::Pool), or `None` once the worker is cancelled.
    /// Cancel-safe.
    ///
    /// The first call tells the pool that the worker is ready, so finish setting up before it. The
    /// next job comes only once this one has been answered. `None` comes only once the last answer
    /// has been sent, so it is then safe to exit.
    pub async fn take_job(&self) -> Option<Assignment> {
        if !self.offered.swap(true, Ordering::Relaxed) {
            let _ = self.send_now(&Frame::Capacity(1));
        }
        let next = |state: &State| match cancel_reason(state) {
            Some(_) => Some(None),
            None => state.job.take().map(Some),
        };
        let mailbox = self.peer.mailbox();
        let Some((number, payload)) = mailbox.until(next).await.map(|job| *job) else {
            poll_fn(|cx| mailbox.link().map_or(Poll::Ready(()), |mut it| it.poll_flush(cx))).await;
            return None;
        };
        Some(Assignment::new(self.peer.clone(), number, payload))
    }

    /// Whether the worker should stop.
    pub fn is_cancelled(&self) -> bool {
        cancel_reason(&self.peer.mailbox().state()).is_some()
    }

    /// Waits until the worker should stop. Cancel-safe.
    pub async fn cancelled(&self) -> CancelReason {
        self.peer.mailbox().until(cancel_reason).await
    }

    /// Why the channel broke, if it did: for instance the reason that the supervisor refused us.
    pub fn wire_error(&self) -> Option<WireError> {
        self.peer.outcome()?.wire_error().cloned()
    }

    /// Gives the result, and returns once it is safe to exit. The worker then has the cancel grace
    /// to do so.
    ///
    /// # Errors
    /// If the channel closed first, or the supervisor refused us or fell silent. Or if the result
    /// is over the supervisor's limit, in which case you may try again with a shorter one.
    pub async fn finish(&self, ending: Ending, result: impl Into<Bytes>) -> Result<(), Error> {
        self.send_now(&Frame::Result(ending, result.into()))?;
        poll_fn(|cx| self.peer.mailbox().link().ok_or(Error::Closed)?.poll_finish(cx)).await?;
        // Closing a TCP socket that holds an unread ping resets it, and loses what is unsent.
        if self.inherited {
            return Ok(());
        }
        let outcome = self.peer.wait().await;
        match outcome.wire_error() {
            Some(refusal @ WireError::Refused(_)) => Err(refusal.clone().into()),
            _ if outcome.cause() == Cause::Stuck => Err(Error::Closed),
            _ => Ok(()),
        }
    }

    fn send_now(&self, frame: &Frame) -> Result<(), Error> {
        self.peer.mailbox().link().ok_or(Error::Closed)?.send(frame)
    }

    fn was_asked_to_stop(&self) -> bool {
        self.peer.mailbox().state().cancelled
    }
}

fn cancel_reason(state: &State) -> Option<CancelReason> {
    if state.cancelled {
        return Some(CancelReason::Requested);
    }
    state.outcome.as_ref().map(|outcome| match outcome.cause() {
        Cause::Stuck => CancelReason::SupervisorSilent,
        _ => CancelReason::SupervisorGone,
    })
}

impl<R> Clone for Worker<R> {
    fn clone(&self) -> Self {
        Self { peer: self.peer.clone(), offered: self.offered.clone(), ..*self }
    }
}

impl<R> fmt::Debug for Worker<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("cancelled", &self.is_cancelled()).finish_non_exhaustive()
    }
}
