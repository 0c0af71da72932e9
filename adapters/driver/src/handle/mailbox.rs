//! The state that a peer's handles share with the loop.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use unwedge_core::wire::Frame;
use unwedge_core::{Health, Input};

use super::link::Link;
use super::stdin::StdinWriter;
use super::streams::OutputQueue;
use super::waiters::{Ticket, Waiters};
use super::work::WorkTable;
use crate::sys::Standard;
use crate::{Event, Outcome, Peer, Signal, Snapshot, lock};

/// How many bytes of events may wait for the caller before the peer is held up.
pub(crate) const EVENT_BYTES: usize = 256 * 1024;
/// Verdicts and statuses cannot be held back at their source, so past this they are dropped.
const NEWS_BYTES: usize = 4 * 1024 * 1024;
/// An empty queue keeps room for no more events than this.
const KEPT_EVENTS: usize = 4;

/// Every peer has one, so what only some kinds need is out of line.
///
/// Locks are taken in the order of the fields, and the inbox's comes last.
pub(crate) struct Mailbox {
    pub link: Option<Box<Mutex<Link>>>,
    pub stdin: Option<Box<Mutex<StdinWriter>>>,
    state: Mutex<State>,
    /// Wakes the loop, to read the requests or to fill the room that was made.
    waker: Waker,
    /// How many times its supervisor has been asked to drain.
    drains: Arc<AtomicU64>,
    pub pid: Option<u32>,
    /// Whether the peer is a process tree.
    pub is_child: bool,
    pub address: Option<Box<SocketAddr>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Tell(Input),
    Signal(Signal),
    SignalGroup(Signal),
    SignalTree(Signal),
    Close(Standard),
    Recheck,
    /// The guards have changed.
    Work,
    Snapshot,
    /// Unlike a second stop request, this never hurries the ladder.
    Cancel,
    /// The last handle has been dropped. This starts the ladder, and means nothing once that has begun.
    Release,
}

pub(crate) struct State {
    /// Each with the number of drains that came before it.
    requests: Vec<(u64, Request)>,
    events: VecDeque<Event>,
    /// Its stdout and stderr, where they are piped.
    pub piped: [Option<Box<OutputQueue>>; 2],
    weight: usize,
    /// How much of `weight` is not data.
    news: usize,
    /// Whether an event has been taken since the loop last asked.
    pub moved: bool,
    pub capacity: usize,
    pub health: Health,
    /// Whether it has ever been past Starting, and well.
    pub ready: bool,
    /// Only for a peer that is on demand.
    pub work: Option<Box<WorkTable>>,
    /// How many snapshots the loop has begun on request, and the last that it finished.
    pub snapshots_begun: u32,
    pub snapshot: Option<(u32, Snapshot)>,
    /// In a worker: whether its supervisor has sent Cancel.
    pub cancelled: bool,
    /// In a worker: the job that it has been sent and has not yet taken, with its number.
    pub job: Cell<Option<Box<(u64, Bytes)>>>,
    pub outcome: Option<Outcome>,
    /// The jobs that it left running, until the caller takes them.
    pub background: Option<Peer>,
    /// Whether an event that was data has been dropped.
    dropped: bool,
    /// Whether the loop wants to hear of the next event that is taken.
    held: bool,
    pub released: bool,
    /// If not, a worker's messages, frames and progress notes are dropped, all but its first offer
    /// to take jobs.
    pub wants_messages: bool,
    offered: bool,
    /// How many `Events` there are, and how many calls to `wait`.
    pub readers: u32,
    pub waiters: u32,
    event_wakers: Wakers,
    /// The calls to [`Mailbox::until`] that are pending.
    end_wakers: Waiters,
}

impl Mailbox {
    pub fn new(waker: Waker, drains: Arc<AtomicU64>) -> Self {
        let state = State {
            requests: Vec::new(),
            // Room for its first verdict, which may long be its only event.
            events: VecDeque::with_capacity(1),
            piped: [None, None],
            weight: 0,
            news: 0,
            moved: false,
            capacity: EVENT_BYTES,
            health: Health::Starting,
            ready: false,
            work: None,
            snapshots_begun: 0,
            snapshot: None,
            cancelled: false,
            job: Cell::new(None),
            outcome: None,
            background: None,
            dropped: false,
            held: false,
            released: false,
            wants_messages: true,
            offered: false,
            readers: 0,
            waiters: 0,
            event_wakers: Wakers::default(),
            end_wakers: Waiters::default(),
        };
        Self {
            link: None,
            stdin: None,
            state: Mutex::new(state),
            waker,
            drains,
            pid: None,
            is_child: false,
            address: None,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn link(&self) -> Option<MutexGuard<'_, Link>> {
        self.link.as_deref().map(lock)
    }

    pub fn stdin(&self) -> Option<MutexGuard<'_, StdinWriter>> {
        self.stdin.as_deref().map(lock)
    }

    pub fn wake_loop(&self) {
        self.waker.wake_by_ref();
    }

    pub fn request(&self, request: Request) {
        let mut state = self.state();
        let idempotent = !matches!(
            request,
            Request::Tell(Input::Stop)
                | Request::Signal(_)
                | Request::SignalGroup(_)
                | Request::SignalTree(_)
        );
        let request = (self.drains.load(Ordering::SeqCst), request);
        if state.outcome.is_none() && !(idempotent && state.requests.last() == Some(&request)) {
            state.requests.push(request);
            drop(state);
            self.wake_loop();
        }
    }

    /// Takes the requests that were made when there had been at most this many drains.
    pub fn take_requests(&self, drains: u64) -> Vec<Request> {
        let requests = &mut self.state().requests;
        let count = requests.iter().take_while(|(after, _)| *after <= drains).count();
        requests.drain(..count).map(|(_, request)| request).collect()
    }

    /// Changes what the caller has taken or will take, and tells the loop if it is waiting for that.
    pub fn consume<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        if std::mem::take(&mut state.held) {
            drop(state);
            self.wake_loop();
        }
        result
    }

    #[inline]
    pub fn poll_event(&self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let mut state = self.state();
        if !state.held {
            return state.poll_event(cx);
        }
        drop(state);
        self.consume(|state| state.poll_event(cx))
    }

    /// Whether the peer must wait for the caller. If so, the loop is woken when that may have changed.
    pub fn holds_up(&self) -> bool {
        let mut state = self.state();
        let full = state.weight >= state.capacity && state.keeps_data() && state.wants_messages;
        state.held |= full;
        full
    }

    /// As [`holds_up`](Self::holds_up), for a stream that is piped.
    pub fn pipe_holds_up(&self, which: Standard) -> bool {
        let mut state = self.state();
        let queue = state.piped[which as usize].as_deref();
        let full = queue.is_some_and(|queue| queue.holds_up(state.is_unattended()));
        state.held |= full;
        full
    }

    /// Queues the bytes of a stream that is piped, or with `None` ends it.
    pub fn pipe(&self, which: Standard, bytes: Option<&[u8]>) {
        let mut state = self.state();
        let unattended = state.is_unattended();
        let Some(queue) = &mut state.piped[which as usize] else { return };
        match bytes {
            Some(bytes) => queue.push(bytes, unattended),
            None => queue.ended = true,
        }
        let waker = queue.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// Queues events for the caller.
    pub fn deliver(&self, events: impl IntoIterator<Item = Event>) {
        let mut state = self.state();
        events.into_iter().for_each(|event| state.push(event));
        wake_readers(state);
    }

    /// Queues the events of one read, and leaves `batch` empty.
    pub fn deliver_batch(&self, batch: &mut Vec<Event>) {
        let mut state = self.state();
        if batch.len() <= KEPT_EVENTS || !state.adopt(batch) {
            batch.drain(..).for_each(|event| state.push(event));
        }
        wake_readers(state);
    }

    /// Changes the state, as for the end, a cancel or a job, and wakes everyone who waits.
    pub fn announce(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let ends = state.end_wakers.take();
        let events = std::mem::take(&mut state.event_wakers);
        let readers = state.piped.each_mut().map(|queue| queue.as_mut()?.waker.take());
        drop(state);
        ends.chain(readers.into_iter().flatten()).for_each(Waker::wake);
        events.wake();
    }

    /// Waits until `check` finds something, looking again after each announcement.
    pub async fn until<T>(&self, check: impl Fn(&State) -> Option<T>) -> T {
        let mut wait = Wait(self, Ticket::default());
        poll_fn(|cx| {
            let mut state = self.state();
            if let Some(found) = check(&state) {
                return Poll::Ready(found);
            }
            state.end_wakers.wait(&mut wait.1, cx)
        })
        .await
    }
}

fn wake_readers(mut state: MutexGuard<'_, State>) {
    if !state.events.is_empty() {
        let wakers = std::mem::take(&mut state.event_wakers);
        drop(state);
        wakers.wake();
    }
}

struct Wait<'a>(&'a Mailbox, Ticket);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let _waker = self.0.state().end_wakers.cancel(&self.1);
    }
}

impl State {
    /// Nobody who only awaits the outcome, or who has let go, will ever make room.
    fn is_unattended(&self) -> bool {
        self.waiters > 0 || self.released
    }

    fn keeps_data(&self) -> bool {
        self.readers > 0 || !self.is_unattended()
    }

    /// Whether data was dropped while there was a handle that might have wanted it.
    pub fn has_dropped(&self) -> bool {
        self.dropped || self.piped.iter().flatten().any(|queue| queue.lost)
    }

    /// Whether it is kept even without `wants_messages`.
    fn must_tell(&mut self, event: &Event) -> bool {
        match event {
            Event::Frame(Frame::Capacity(1..)) => !std::mem::replace(&mut self.offered, true),
            Event::Progress(_) | Event::Frame(_) => false,
            _ => !event.is_data(),
        }
    }

    #[inline]
    fn push(&mut self, event: Event) {
        if self.released || !self.wants_messages && !self.must_tell(&event) {
            return;
        }
        if !event.is_data() {
            // With no reader, news alone must never fill the queue and hold the peer up. Steps and
            // convictions are what a late reader wants most, so they get a little more room.
            let room = match event {
                _ if self.readers > 0 => NEWS_BYTES,
                Event::Step { .. } | Event::Verdict { snapshot: Some(_), .. } => {
                    EVENT_BYTES * 3 / 4
                }
                _ => EVENT_BYTES / 2,
            };
            // A reader takes even a long note. With none, such a note would fill the queue.
            let unread = if self.readers > 0 { 0 } else { event.weight() };
            if self.news + unread >= room {
                return;
            }
            self.news += event.weight();
        }
        while self.weight >= self.capacity && !self.keeps_data() {
            self.dropped |= self.pop().is_some_and(|oldest| oldest.is_data());
        }
        self.weight += event.weight();
        self.events.push_back(event);
    }

    /// Takes `batch` as the queue, if there is none and [`push`](Self::push) would keep all of it.
    /// That copies no event, and uses memory that is still in the processor's cache.
    fn adopt(&mut self, batch: &mut Vec<Event>) -> bool {
        if !self.events.is_empty() || self.readers == 0 || self.released || !self.wants_messages {
            return false;
        }
        let (weight, news) = batch.iter().fold((0, 0), |(all, news), event| {
            let weight = event.weight();
            (all + weight, news + if event.is_data() { 0 } else { weight })
        });
        if news >= NEWS_BYTES {
            return false;
        }
        (self.weight, self.news) = (weight, news);
        self.events = std::mem::replace(batch, Vec::with_capacity(batch.len())).into();
        true
    }

    #[inline]
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.events.is_empty() && self.outcome.is_none() {
            return self.event_wakers.wait(cx);
        }
        Poll::Ready(self.pop())
    }

    #[inline]
    fn pop(&mut self) -> Option<Event> {
        let next = self.events.front()?;
        let weight = next.weight();
        self.weight -= weight;
        self.news -= if next.is_data() { 0 } else { weight };
        self.moved = true;
        if self.events.len() == 1 && self.events.capacity() > KEPT_EVENTS {
            return std::mem::take(&mut self.events).pop_front();
        }
        self.events.pop_front()
    }

    pub fn begin_snapshot(&mut self) -> u32 {
        self.snapshots_begun = self.snapshots_begun.wrapping_add(1);
        self.snapshots_begun
    }

    pub fn queued(&self) -> usize {
        self.weight
    }
}

/// The tasks that wait for one thing.
#[derive(Debug, Default)]
pub(crate) struct Wakers {
    first: Option<Waker>,
    others: Vec<Waker>,
}

impl Wakers {
    pub fn wait<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        match &self.first {
            None => self.first = Some(cx.waker().clone()),
            Some(first) if self.others.iter().chain([first]).any(|it| it.will_wake(cx.waker())) => {
            }
            Some(_) => self.others.push(cx.waker().clone()),
        }
        Poll::Pending
    }

    pub fn wake(self) {
        self.first.into_iter().chain(self.others).for_each(Waker::wake);
    }
}
