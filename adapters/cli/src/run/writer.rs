//! Writing our own records and messages on a thread, so that no reader can hold us up.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use unwedge_driver::internal::spawn_thread;

use crate::os::descriptors;

pub const THREAD: &str = "unwedge-records";

/// Past this many unwritten bytes, new records are dropped.
const MOST_QUEUED: usize = 4 * 1024 * 1024;
/// A reader is seen to move each time that it has taken this much.
const PIECE: usize = 64 * 1024;
/// A destination with room is only waiting for our thread to get a core, unless its disk has hung.
const LONGEST_STALL: Duration = Duration::from_secs(10);
const RECHECK: Duration = Duration::from_millis(50);

/// Opens the destination, and may block.
pub type Open = Box<dyn FnOnce() -> io::Result<File> + Send>;
type Write = fn(&File, &[u8]) -> io::Result<()>;

#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    file: OnceLock<File>,
    write: Write,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Until the thread has taken it.
    open: Option<Open>,
    started: bool,
    /// The first piece stays here while it is being written.
    queue: VecDeque<Arc<[u8]>>,
    queued: usize,
    /// Whether nothing more will be written.
    ended: bool,
    /// An error that has not been reported.
    error: Option<io::Error>,
    dropped: bool,
}

impl Writer {
    pub fn new(open: Open, write: Write) -> Self {
        let state = Mutex::new(State { open: Some(open), ..State::default() });
        Self(Arc::new(Shared { file: OnceLock::new(), write, state, changed: Condvar::new() }))
    }

    /// Queues a record. After a failure, nothing more is written.
    pub fn send(&self, record: &[u8]) {
        let mut state = self.0.state();
        if state.queued >= MOST_QUEUED {
            state.dropped = true;
        } else if !state.ended {
            state.queued += record.len();
            state.queue.extend(record.chunks(PIECE).map(Into::into));
            self.wake(&mut state);
        }
    }

    /// A failure that has not been reported yet.
    pub fn take_error(&self) -> Option<io::Error> {
        self.0.state().error.take()
    }

    /// Waits until all is written, or until a reader has taken nothing for `patience`.
    pub fn finish(&self, patience: Duration) -> io::Result<()> {
        let mut state = self.0.state();
        let (mut queued, mut moved) = (state.queued, Instant::now());
        while !state.queue.is_empty() && !state.ended {
            self.wake(&mut state);
            state = self
                .0
                .changed
                .wait_timeout(state, RECHECK)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            if std::mem::replace(&mut queued, state.queued) != queued {
                moved = Instant::now();
            }
            let has_room = match self.0.file.get() {
                Some(file) => descriptors::has_room(file, Duration::ZERO),
                None => state.open.is_some(),
            };
            if !state.queue.is_empty()
                && moved.elapsed() > if has_room { LONGEST_STALL } else { patience }
            {
                (state.ended, state.dropped) = (true, true);
            }
        }
        let dropped = std::mem::take(&mut state.dropped);
        let unread = || io::Error::new(io::ErrorKind::TimedOut, "nothing is reading it");
        state.error.take().or_else(|| dropped.then(unread)).map_or(Ok(()), Err)
    }

    /// A thread that cannot be had now, while the child holds every process, may be had later.
    fn wake(&self, state: &mut State) {
        let shared = self.0.clone();
        state.started = state.started || spawn_thread(THREAD, move || shared.run()).is_ok();
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn run(&self) {
        let Some(open) = self.state().open.take() else { return };
        let Err(error) = open().and_then(|file| self.write_queue(self.file.get_or_init(|| file)));
        let mut state = self.state();
        (state.error, state.ended) = (Some(error), true);
        self.changed.notify_all();
    }

    fn write_queue(&self, file: &File) -> io::Result<std::convert::Infallible> {
        loop {
            let waited = self.changed.wait_while(self.state(), |state| state.queue.is_empty());
            let piece = waited.unwrap_or_else(PoisonError::into_inner).queue[0].clone();
            (self.write)(file, &piece)?;
            let mut state = self.state();
            state.queue.pop_front();
            state.queued -= piece.len();
            self.changed.notify_all();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
