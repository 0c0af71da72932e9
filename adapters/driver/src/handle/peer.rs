//! The handle to one peer.

use std::fmt;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_core::Stream;
use unwedge_core::wire::Frame;
use unwedge_core::{Health, Input};

use super::mailbox::{Mailbox, Request, State};
use crate::sys::Standard;
use crate::{Error, Event, Outcome, Signal, Snapshot, TerminalSize};

/// A supervised child, connection or task.
///
/// Clones share the peer. **Dropping the last of them starts the ladder.** Every `async` method
/// is cancel-safe, and works on any runtime or under [`block_on`](crate::blocking::block_on).
/// Requests, a supervisor's drain among them, take effect in the order in which they were made.
#[derive(Clone)]
#[must_use = "dropping the last handle to a peer stops it"]
pub struct Peer(Arc<Owner>);

struct Owner(Arc<Mailbox>);

impl Drop for Owner {
    fn drop(&mut self) {
        let _jobs = {
            let mut state = self.0.state();
            state.released = true;
            state.background.take()
        };
        self.0.request(Request::Release);
    }
}

impl Peer {
    pub(crate) fn new(mailbox: Arc<Mailbox>) -> Self {
        Self(Arc::new(Owner(mailbox)))
    }

    pub(crate) fn mailbox(&self) -> &Mailbox {
        &self.0.0
    }

    pub(crate) fn shared_mailbox(&self) -> Arc<Mailbox> {
        self.0.0.clone()
    }

    /// The id of its process, if it is a child. Signal it through [`signal`](Self::signal): once
    /// it has ended, this id may be a stranger's.
    pub fn pid(&self) -> Option<u32> {
        self.mailbox().pid
    }

    /// The address of its far end, if it is a TCP connection.
    pub fn address(&self) -> Option<SocketAddr> {
        self.mailbox().address.as_deref().copied()
    }

    /// Its latest health.
    pub fn health(&self) -> Health {
        self.mailbox().state().health
    }

    /// Its outcome, if it has ended.
    pub fn outcome(&self) -> Option<Outcome> {
        self.mailbox().state().outcome.clone()
    }

    /// Waits until nothing is left of it, and its forwarded output has been written.
    ///
    /// If there is no [`Events`] meanwhile, events do not hold the peer up: past 256 KiB the
    /// oldest are dropped.
    pub async fn wait(&self) -> Outcome {
        let _waiting = Waiting::new(self.mailbox());
        self.mailbox().until(|state| state.outcome.clone()).await
    }

    /// Waits until it is past Starting: a worker has said Hello, or a service `READY=1`. A plain
    /// command is ready at once. Events are treated meanwhile as under [`wait`](Self::wait).
    ///
    /// # Errors
    /// If it ends without ever having been ready.
    pub async fn ready(&self) -> Result<(), Error> {
        let _waiting = Waiting::new(self.mailbox());
        let failure = |it: &Outcome| Err(Error::NotReady { cause: it.cause(), exit: it.exit() });
        let check =
            |state: &State| state.ready.then_some(Ok(())).or(state.outcome.as_ref().map(failure));
        self.mailbox().until(check).await
    }

    /// What each process of the child's tree is doing now, and what it waits for. This does not
    /// affect the child's health.
    ///
    /// # Errors
    /// If the peer is not a child, or has ended.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        if !self.mailbox().is_child {
            return Err(Error::Misuse("only a child has a process tree to take a snapshot of"));
        }
        let earlier = self.mailbox().state().snapshots_begun;
        self.mailbox().request(Request::Snapshot);
        let check = |state: &State| match &state.snapshot {
            Some((number, snapshot)) if number.wrapping_sub(earlier).cast_signed() > 0 => {
                Some(Ok(snapshot.clone()))
            }
            _ => state.outcome.as_ref().map(|_| Err(Error::Closed)),
        };
        self.mailbox().until(check).await
    }

    /// The processes that the child left running, such as `server &`, as a peer of their own.
    ///
    /// Call this once the child has ended under a policy with
    /// [`keep_background_jobs`](crate::PolicyBuilder::keep_background_jobs). It gives `None` if
    /// nothing was left, and on a second call.
    ///
    /// The jobs are contained as the child was, and their later output goes where the child's did,
    /// through the new handle. Their exit is [`Exit::Unknown`](crate::Exit::Unknown). If you do not
    /// take them, they are removed when this peer's last handle is dropped.
    pub fn take_background_jobs(&self) -> Option<Peer> {
        self.mailbox().state().background.take()
    }

    /// Its verdicts, steps, streamed output and frames, from its start until its outcome.
    ///
    /// They come in the order of their causes: a verdict follows the frame or the output that
    /// brought it about, and comes before whatever was read later.
    ///
    /// About 256 KiB of events wait for you. Past that the peer is held up, and its silence is not
    /// held against it. Until you call this, progress notes and verdicts that do not fit are
    /// dropped instead. If there are several streams, each event goes to one of them.
    pub fn events(&self) -> Events {
        self.mailbox().state().readers += 1;
        Events(self.clone())
    }

    /// Starts the ladder. A second call jumps to Kill; a drain does not count as a call.
    pub fn stop(&self) {
        self.tell(Input::Stop);
    }

    /// Starts the ladder, unless it has begun. Unlike [`stop`](Self::stop), this never hurries
    /// it, so any number of callers may ask. It does count as a first call to `stop`.
    pub fn cancel(&self) {
        self.mailbox().request(Request::Cancel);
    }

    /// Jumps to Kill.
    pub fn kill(&self) {
        self.tell(Input::Kill);
    }

    /// Stops counting its silence until [`resume`](Self::resume). Its deadline still runs.
    /// This sends no signal: it is for a peer that you have suspended, or that waits for you.
    pub fn pause(&self) {
        self.tell(Input::Pause);
    }

    /// Counts its silence again, from where [`pause`](Self::pause) left it.
    pub fn resume(&self) {
        self.tell(Input::Resume);
    }

    /// Records progress that you have seen by other means.
    pub fn note_progress(&self) {
        self.tell(Input::Progress);
    }

    /// Records life that you have seen by other means, such as an answer to a ping of your own.
    /// A peer with life and no progress is Busy, up to its busy limit.
    pub fn note_life(&self) {
        self.tell(Input::Life);
    }

    /// Sends a signal to the child itself, unless it has exited. This starts no ladder.
    pub fn signal(&self, signal: Signal) {
        self.mailbox().request(Request::Signal(signal));
    }

    /// Sends a signal to the child's process group, as a terminal does on Ctrl-C; or to the child
    /// alone, if it has no group of its own. This starts no ladder.
    pub fn signal_group(&self, signal: Signal) {
        self.mailbox().request(Request::SignalGroup(signal));
    }

    /// Sends a signal to each process of the child's tree. This starts no ladder.
    pub fn signal_tree(&self, signal: Signal) {
        self.mailbox().request(Request::SignalTree(signal));
    }

    /// Sends the worker a message, waiting while it is far behind in reading them.
    ///
    /// # Errors
    /// If the peer has no control channel, that has closed, or the message is over its limit.
    pub async fn send(&self, message: impl Into<Bytes>) -> Result<(), Error> {
        self.send_frame(&Frame::Message(message.into())).await
    }

    /// Sends a message that hands the worker work, so that it is no longer Idle and owes progress.
    ///
    /// # Errors
    /// As for [`send`](Self::send).
    pub async fn assign(&self, message: impl Into<Bytes>) -> Result<(), Error> {
        let frame = Frame::Message(message.into());
        poll_fn(|cx| {
            let mut link = self.mailbox().link().ok_or(NO_CHANNEL)?;
            std::task::ready!(link.poll_send(cx, &frame))?;
            // Noted under the link's lock, so that the core hears of the work before the answer.
            link.assigned = true;
            self.mailbox().wake_loop();
            Poll::Ready(Ok(()))
        })
        .await
    }

    pub(crate) async fn send_frame(&self, frame: &Frame) -> Result<(), Error> {
        poll_fn(|cx| self.mailbox().link().ok_or(NO_CHANNEL)?.poll_send(cx, frame)).await
    }

    /// Queues bytes for the child's stdin, waiting while it is far behind in reading.
    ///
    /// They are still written after [`stop`](Self::stop), for as long as the child reads.
    /// [`Outcome::stdin_lost`] counts those that never were.
    ///
    /// # Errors
    /// If its stdin is not [`Stdin::piped`](crate::Stdin::piped), or has closed.
    pub async fn write_stdin(&self, bytes: impl Into<Bytes>) -> Result<(), Error> {
        let bytes = bytes.into();
        poll_fn(|cx| self.piped_stdin()?.poll_write(cx, &bytes)).await
    }

    /// Changes the size of the child's [terminal](crate::Command::terminal). Its foreground job
    /// gets SIGWINCH.
    ///
    /// # Errors
    /// If it has no terminal, or that has closed.
    pub fn resize(&self, size: TerminalSize) -> Result<(), Error> {
        let stdin = self.mailbox().stdin().filter(|stdin| stdin.keyboard.is_some());
        let stdin =
            stdin.ok_or(Error::Misuse("the child has no terminal: use Command::terminal"))?;
        Ok(stdin.terminal().ok_or(Error::Closed)?.resize(size)?)
    }

    /// Closes the child's stdin once what is queued has been written. At a terminal, this types
    /// Ctrl-D.
    pub fn close_stdin(&self) {
        if let Some(mut stdin) = self.mailbox().stdin() {
            stdin.finish();
        }
    }

    /// Stops reading the child's stdout, as `head` would: its next write there gets SIGPIPE.
    /// At a terminal, this hangs up.
    pub fn close_stdout(&self) {
        self.mailbox().request(Request::Close(Standard::Stdout));
    }

    /// As [`close_stdout`](Self::close_stdout), for its stderr.
    pub fn close_stderr(&self) {
        self.mailbox().request(Request::Close(Standard::Stderr));
    }

    pub(crate) fn tell(&self, input: Input) {
        self.mailbox().request(Request::Tell(input));
    }
}

const NO_CHANNEL: Error = Error::Misuse("the child has no control channel: use Command::control");

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peer").field("pid", &self.pid()).field("health", &self.health()).finish()
    }
}

/// Counts a call to [`Peer::wait`] for as long as it lasts.
struct Waiting<'a>(&'a Mailbox);

impl<'a> Waiting<'a> {
    fn new(mailbox: &'a Mailbox) -> Self {
        mailbox.consume(|state| state.waiters += 1);
        Self(mailbox)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state().waiters -= 1;
    }
}

/// A peer's [`Event`]s, which end at its outcome. This is a handle to the peer too.
#[derive(Debug)]
#[must_use = "events that nobody takes hold the peer up"]
pub struct Events(Peer);

impl Events {
    /// The next event, or `None` once the peer has its outcome. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        poll_fn(|cx| self.0.mailbox().poll_event(cx)).await
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        self.0.mailbox().poll_event(cx)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.0.mailbox().consume(|state| state.readers -= 1);
    }
}
