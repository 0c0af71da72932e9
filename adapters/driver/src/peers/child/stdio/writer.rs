//! Forwarding output to something that may block, such as our own stdout.
//!
//! Our stdout is shared with other processes, so it cannot be made non-blocking. A thread for each
//! destination does the writing, and the loop reads a child only while that thread keeps up.
//! A flood to a pipe goes the same way in the same order, but most of it through a [`SplicePipe`].

use std::io::{self, PipeReader, Read, Write};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use crate::sys::{self, OwnedHandle, Pipe, SplicePipe, Standard};
use crate::{contain, lock};

/// A child is held up while this much of one of its streams is unwritten.
const BACKLOG: usize = 512 * 1024;
/// The consumer is seen to take something each time that this much has been written.
const PIECE: usize = 64 * 1024;
/// A full disk may be cleared, and is no reason to end a child that only logs to it. One that has
/// lost this much in a row is producing data, and is told in the one way that a pipe can.
const MOST_LOST: usize = 16 * 1024 * 1024;
/// Less than this is as cheap to copy as to divert.
const WORTH_DIVERTING: usize = 16 * 1024;

/// The name of the threads that write.
const THREAD: &str = "unwedge-output";

/// The threads that write to our own stdout and stderr, which all children share.
static THREADS: [Mutex<Option<Sender<Job>>>; 2] = [const { Mutex::new(None) }; 2];

type Start = Box<dyn FnOnce() -> io::Result<Sender<Job>> + Send>;

enum Job {
    /// Output to write: first what was diverted, and then `bytes`.
    Write { diverted: Option<Diverted>, bytes: Vec<u8>, backlog: Arc<Mutex<Backlog>> },
    /// A pipe to copy until it ends.
    Follow(PipeReader),
}

/// Output that waits in a splice pipe. It must be [`push`](Outlet::push)ed before any other.
#[must_use]
pub(crate) struct Diverted {
    splice_pipe: Arc<SplicePipe>,
    pub length: usize,
}

/// One stream's use of a writing thread.
pub(crate) struct OutputWriter {
    /// The thread is not taken until the child has started. Before that the process may have only
    /// one thread, which lets it fork its keeper.
    start: Option<Start>,
    jobs: Option<Sender<Job>>,
    /// Which of our own streams it writes to, if it does so directly.
    standard: Option<Standard>,
    splice_pipe: Option<Arc<SplicePipe>>,
    backlog: Arc<Mutex<Backlog>>,
}

struct Backlog {
    bytes: usize,
    /// Whether anything has been written since the loop last asked.
    moved: bool,
    error: Option<io::Error>,
    /// What a full disk has refused since the last write that it took.
    lost: usize,
    /// Whether to discard the rest, after an error.
    ended: bool,
    /// Whether the loop is waiting to hear that something was written.
    awaited: bool,
    waker: Waker,
}

impl OutputWriter {
    /// Writes to our own stdout or stderr, on a thread that all children share.
    pub fn standard(standard: Standard, waker: Waker) -> Self {
        // Raw writes: the standard library's stdout would hold back an unfinished line.
        let write = move |bytes: &[u8]| sys::write_all(standard.fd(), bytes);
        let shared = move || match &mut *lock(&THREADS[standard as usize]) {
            Some(jobs) => Ok(jobs.clone()),
            thread => Ok(thread.insert(start(write, Some(standard))?).clone()),
        };
        Self { standard: Some(standard), ..Self::new(Box::new(shared), waker) }
    }

    /// Writes to `writer`, on a thread that ends with the stream. `reaches` is the stream of ours
    /// that the writer itself writes to.
    pub fn writer(
        mut writer: Box<dyn Write + Send>,
        reaches: Option<Standard>,
        waker: Waker,
    ) -> Self {
        let write = move |bytes: &[u8]| writer.write_all(bytes).and_then(|()| writer.flush());
        Self::new(Box::new(move || start(write, reaches)), waker)
    }

    fn new(start: Start, waker: Waker) -> Self {
        let backlog = Backlog {
            bytes: 0,
            moved: false,
            error: None,
            lost: 0,
            ended: false,
            awaited: false,
            waker,
        };
        let backlog = Arc::new(Mutex::new(backlog));
        Self { start: Some(start), jobs: None, standard: None, splice_pipe: None, backlog }
    }

    /// The name of the thread that [`start`](Self::start) will need, if it will need one.
    pub fn thread(&self) -> Option<&'static str> {
        self.standard.is_none_or(|to| lock(&THREADS[to as usize]).is_none()).then_some(THREAD)
    }

    pub fn start(&mut self) -> io::Result<()> {
        self.jobs = self.start.take().map(|start| start()).transpose()?;
        Ok(())
    }

    /// A pipe whose contents are written after all that has been pushed.
    pub fn follow(&self) -> Option<OwnedHandle> {
        let (reader, writer) = io::pipe().ok()?;
        self.jobs.as_ref()?.send(Job::Follow(reader)).ok().map(|()| writer.into())
    }

    /// Prepares to [`divert`](Self::divert), where the destination allows it.
    pub fn expect_flood(&mut self) {
        self.splice_pipe = self.standard.and_then(|to| SplicePipe::open(to.fd())).map(Arc::new);
    }

    /// Gives back the pipe that [`expect_flood`](Self::expect_flood) took, once it is empty.
    pub fn end_flood(&mut self) {
        self.splice_pipe = None;
    }

    /// Takes what waits in `pipe` without reading it: up to `most` bytes, and not the `last` ones.
    pub fn divert(&self, pipe: &mut dyn Pipe, most: usize, last: usize) -> Option<Diverted> {
        let splice_pipe = self.splice_pipe.clone()?;
        let waiting = pipe.available()?.checked_sub(last).filter(|&it| it >= WORTH_DIVERTING)?;
        let length = splice_pipe.take(pipe.fd()?, waiting.min(most));
        (length > 0).then_some(Diverted { splice_pipe, length })
    }

    pub fn push(&mut self, diverted: Option<Diverted>, bytes: &[u8]) {
        let Some(jobs) = &self.jobs else { return };
        lock(&self.backlog).bytes += cost(bytes) + diverted.as_ref().map_or(0, |it| it.length);
        let job = Job::Write { diverted, bytes: bytes.to_vec(), backlog: self.backlog.clone() };
        if jobs.send(job).is_err() {
            lock(&self.backlog).fail(io::Error::other("the thread that writes output has ended"));
        }
    }

    /// Whether to stop reading. If so, the loop is woken when something has been written.
    pub fn is_full(&self) -> bool {
        self.holds(BACKLOG)
    }

    /// Whether anything is unwritten. If so, the loop is woken when something has been written.
    pub fn is_behind(&self) -> bool {
        self.holds(1)
    }

    fn holds(&self, bytes: usize) -> bool {
        let mut backlog = lock(&self.backlog);
        let holds = backlog.bytes >= bytes && !backlog.ended;
        backlog.awaited |= holds;
        holds
    }

    pub fn take_moved(&self) -> bool {
        std::mem::take(&mut lock(&self.backlog).moved)
    }

    /// An error that the loop has not heard of, and whether the stream is over.
    pub fn take_error(&self) -> (Option<io::Error>, bool) {
        let mut backlog = lock(&self.backlog);
        (backlog.error.take(), backlog.ended)
    }
}

/// What a job counts for, so that a backlog of single bytes is bounded too.
fn cost(bytes: &[u8]) -> usize {
    bytes.len() + 64
}

impl Backlog {
    fn fail(&mut self, error: io::Error) {
        (self.error, self.ended) = (Some(error), true);
        self.waker.wake_by_ref();
    }

    fn settle(&mut self, bytes: usize, written: io::Result<()>) {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        self.lost = if written.is_ok() { 0 } else { self.lost + bytes };
        if let Err(error) = written {
            let full = matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge);
            if !full || self.lost >= MOST_LOST {
                return self.fail(error);
            }
            self.error = Some(error);
        }
        self.wrote(bytes);
    }

    fn wrote(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.moved = true;
        if std::mem::take(&mut self.awaited) {
            self.waker.wake_by_ref();
        }
    }
}

impl Diverted {
    fn pass_on(mut self, backlog: &Mutex<Backlog>) {
        while self.length > 0 && !lock(backlog).ended {
            match self.splice_pipe.pass(self.length.min(PIECE)) {
                Ok(passed) => {
                    self.length -= passed;
                    lock(backlog).wrote(passed);
                }
                Err(error) => lock(backlog).fail(error),
            }
        }
    }
}

fn start(
    mut write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    reaches: Option<Standard>,
) -> io::Result<Sender<Job>> {
    let (jobs, queue) = channel::<Job>();
    let mut write = move |piece: &[u8]| contain("the output's writer", || write(piece)).flatten();
    sys::spawn_thread(THREAD, move || {
        for job in queue {
            match job {
                Job::Write { diverted, bytes, backlog } => {
                    let mut mid_line = reaches.map(Standard::mid_line);
                    write_job(diverted, &bytes, &backlog, &mut write);
                    if let (Some(mid_line), Some(last)) = (&mut mid_line, bytes.last()) {
                        **mid_line = *last != b'\n';
                        reaches.into_iter().for_each(Standard::note_write);
                    }
                }
                Job::Follow(mut pipe) => {
                    let mut piece = vec![0; PIECE];
                    while let Ok(length @ 1..) = pipe.read(&mut piece)
                        && write(&piece[..length]).is_ok()
                    {}
                }
            }
        }
    })?;
    Ok(jobs)
}

fn write_job(
    diverted: Option<Diverted>,
    bytes: &[u8],
    backlog: &Mutex<Backlog>,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) {
    if let Some(diverted) = diverted {
        diverted.pass_on(backlog);
    }
    for piece in bytes.chunks(PIECE).take_while(|_| !lock(backlog).ended) {
        let written = write(piece);
        lock(backlog).settle(piece.len(), written);
    }
    lock(backlog).wrote(cost(&[]));
}
