//! One stream of a child's output: reading it, judging it and passing it on.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use unwedge_core::output::Filter;
use unwedge_core::stream::Judge;
use unwedge_core::{Input, Time};

use super::writer::OutputWriter;
use super::{OnClose, Route};
use crate::engine::{Context, Effort, Flow};
use crate::handle::{Capture, Mailbox, Tail};
use crate::process::Process;
use crate::sys::{OwnedHandle, Pipe, Registration, Standard};
use crate::{Captured, Event};

/// What a pipe holds before it is widened. A read of this much means that the child was waiting.
const NARROW: usize = 64 * 1024;
/// How much one stream may be read in one turn.
const BUDGET: usize = 256 * 1024;
/// How long after a flood a pipe stays wide. Its size counts toward a quota that all of the user's
/// programs share.
const FLOOD_OVER: Duration = Duration::from_millis(100);
/// A child that is still there this long after closing a stream did not close it by exiting.
const RUNS_ON: Duration = Duration::from_millis(50);

pub(crate) struct OutputReader {
    which: Standard,
    pipe: Option<Box<dyn Pipe>>,
    sink: Sink,
    pub capture: Option<Box<Capture>>,
    filter: Option<Box<dyn Filter>>,
    widened: bool,
    /// When to narrow the pipe again, if no more of the flood comes.
    narrow_at: Option<Time>,
    /// Whether a keeper may hold a copy of the pipe.
    shared: bool,
    /// What to do once the child has closed the pipe; and then, from when.
    pub on_close: Option<Box<(OnClose, Option<Time>)>>,
    /// Whether its output goes to our own stream of the same name.
    forwarded: bool,
    pub error: Option<io::Error>,
}

enum Sink {
    OutputWriter(OutputWriter),
    Events,
    Piped,
    Nowhere,
}

impl OutputReader {
    pub fn new(
        which: Standard,
        route: Route,
        filter: Option<Box<dyn Filter>>,
        registration: &Registration,
    ) -> Self {
        let forwarded = matches!(route, Route::Forward | Route::ForwardVia(_));
        let sink = match route {
            Route::Forward => {
                Sink::OutputWriter(OutputWriter::standard(which, registration.waker().clone()))
            }
            Route::Writer(writer) | Route::ForwardVia(writer) => {
                Sink::OutputWriter(OutputWriter::writer(
                    writer,
                    forwarded.then_some(which),
                    registration.waker().clone(),
                ))
            }
            Route::Stream => Sink::Events,
            Route::Piped => Sink::Piped,
            Route::Discard | Route::Inherit | Route::File | Route::Stdout => Sink::Nowhere,
        };
        Self {
            which,
            pipe: None,
            sink,
            capture: None,
            filter,
            widened: false,
            narrow_at: None,
            shared: false,
            on_close: None,
            forwarded,
            error: None,
        }
    }

    pub fn connect(
        &mut self,
        pipe: Option<Box<dyn Pipe>>,
        process: &mut dyn Process,
    ) -> io::Result<()> {
        if let Some(source) = pipe.as_ref().and_then(|pipe| pipe.fd()) {
            process.share_output(self.which as u8, source, self.forwarded.then(|| self.which.fd()));
            self.shared = true;
        }
        self.pipe = pipe;
        if let Sink::OutputWriter(writer) = &mut self.sink { writer.start() } else { Ok(()) }
    }

    /// When [`tidy`](Self::tidy) has something to do.
    pub fn alarm(&self) -> Option<Time> {
        let closed = self.on_close.as_ref().and_then(|on_close| on_close.1);
        // A backlog wakes the loop as it is written.
        let closed = closed.filter(|_| !self.writer().is_some_and(OutputWriter::is_behind));
        closed.into_iter().chain(self.narrow_at).min()
    }

    /// Gives back what a flood took, and passes on the end of the stream.
    pub fn tidy(&mut self, process: &mut dyn Process, now: Time) {
        if self.narrow_at.take_if(|due| *due <= now).is_some()
            && self.pipe.as_mut().is_none_or(|pipe| pipe.narrow())
        {
            self.widened = false;
            if let Sink::OutputWriter(writer) = &mut self.sink {
                writer.end_flood();
            }
        }
        if self.pipe.is_some() {
            return;
        }
        if std::mem::take(&mut self.shared) {
            process.unshare_output(self.which as u8);
        }
        let due = self.on_close.as_mut().map(|on_close| *on_close.1.get_or_insert(now + RUNS_ON));
        if due.is_some_and(|due| due <= now)
            && !self.writer().is_some_and(OutputWriter::is_behind)
            && let Some(on_close) = self.on_close.take()
        {
            on_close.0();
        }
    }

    pub fn pump(
        &mut self,
        effort: Effort,
        tail: &mut Tail,
        cx: &mut Context<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        self.check_writer(cx);
        let Some(pipe) = &mut self.pipe else { return Flow::Drained };
        let mut budget = effort.budget(BUDGET, &mut **pipe);
        while budget > 0 {
            let full = effort != Effort::Last && self.is_full(cx.mailbox);
            if !full && let Some(length) = self.divert(tail, scratch) {
                cx.tell(Input::Output);
                self.narrow_at = Some(cx.now + FLOOD_OVER);
                budget = budget.saturating_sub(length);
                continue;
            }
            let Some(pipe) = &mut self.pipe else { return Flow::Drained };
            let Some(buffer) = Flow::room(full, &mut **pipe, scratch) else { return Flow::Held };
            let bytes = match pipe.read(buffer) {
                Ok(length @ 1..) => &buffer[..length],
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Flow::Drained,
                // A terminal whose other side has closed gives an error in place of EOF.
                Ok(0) | Err(_) => {
                    self.close(cx);
                    return Flow::Drained;
                }
            };
            if bytes.len() >= NARROW && !std::mem::replace(&mut self.widened, true) {
                pipe.widen();
                if let (Sink::OutputWriter(writer), None, None) =
                    (&mut self.sink, &self.filter, &self.capture)
                {
                    writer.expect_flood();
                }
            }
            // A pipe that was too full to narrow is tried again once it is being read.
            if bytes.len() >= NARROW || self.widened && self.narrow_at.is_none() {
                self.narrow_at = Some(cx.now + FLOOD_OVER);
            }
            budget = budget.saturating_sub(bytes.len());
            tail.push(bytes);
            self.pass_on(bytes, cx);
        }
        Flow::More
    }

    /// Passes a flood on unread, but for its last bytes, which a verdict shows. Says how much.
    fn divert(&mut self, tail: &mut Tail, scratch: &mut [u8]) -> Option<usize> {
        let (Sink::OutputWriter(writer), Some(pipe)) = (&mut self.sink, &mut self.pipe) else {
            return None;
        };
        let diverted = writer.divert(&mut **pipe, BUDGET, tail.limit())?;
        // These bytes were counted, so only another reader could make this fail.
        let read = pipe.read(&mut scratch[..tail.limit()]).unwrap_or(0);
        let length = diverted.length + read;
        tail.push(&scratch[..read]);
        writer.push(Some(diverted), &scratch[..read]);
        Some(length)
    }

    fn pass_on(&mut self, bytes: &[u8], cx: &mut Context<'_>) {
        match &mut self.sink {
            Sink::OutputWriter(writer) => writer.push(None, bytes),
            Sink::Events => cx.emit(match self.which {
                Standard::Stdout => Event::Stdout(Bytes::copy_from_slice(bytes)),
                Standard::Stderr => Event::Stderr(Bytes::copy_from_slice(bytes)),
            }),
            Sink::Piped => cx.mailbox.pipe(self.which, Some(bytes)),
            Sink::Nowhere => {}
        }
        if let Some(capture) = &mut self.capture {
            capture.push(bytes);
        }
        match &mut self.filter {
            Some(filter) => filter.judge(bytes, &mut |input| cx.tell(input)),
            None => cx.tell(Input::Output),
        }
    }

    /// If the destination has failed, closes the pipe, so that the child learns as it would have.
    pub fn check_writer(&mut self, cx: &mut Context<'_>) {
        let Some((Some(error), ended)) = self.writer().map(OutputWriter::take_error) else {
            return;
        };
        self.error.get_or_insert(error);
        if ended {
            self.close(cx);
        }
    }

    pub fn stream(&self) -> Option<&Judge> {
        self.filter.as_ref()?.stream()
    }

    pub fn filter(&self) -> Option<&dyn Filter> {
        self.filter.as_deref()
    }

    pub fn stop_filtering(&mut self) {
        self.filter = None;
    }

    pub fn writer(&self) -> Option<&OutputWriter> {
        match &self.sink {
            Sink::OutputWriter(writer) => Some(writer),
            _ => None,
        }
    }

    pub fn close(&mut self, cx: &mut Context<'_>) {
        self.pipe = None;
        if matches!(self.sink, Sink::Piped) {
            cx.mailbox.pipe(self.which, None);
        }
        if let Some(filter) = &mut self.filter {
            filter.finish(&mut |input| cx.tell(input));
        }
    }

    /// Stops reading. Returns the pipe, if it is still open, and where its output should go.
    pub fn hand_over(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Option<(OwnedHandle, Option<OwnedHandle>)> {
        let pipe = self.pipe.take();
        self.close(cx);
        let mut pipe = pipe?;
        pipe.narrow();
        let source = pipe.into_fd()?;
        Some(match self.forwarded {
            true => (source, self.which.fd().try_clone_to_owned().ok()),
            false => (source, self.writer().and_then(OutputWriter::follow)),
        })
    }

    /// Gives it a queue in `mailbox`, if it needs one.
    pub fn open_queue(&self, mailbox: &Mailbox) {
        let mut state = mailbox.state();
        let queue = &mut state.piped[self.which as usize];
        *queue = matches!(self.sink, Sink::Piped).then(Box::default);
        queue.iter_mut().for_each(|queue| queue.ended = self.pipe.is_none());
    }

    /// What has been captured since the last call.
    pub fn take_captured(&mut self) -> Captured {
        self.capture.as_deref_mut().map(Capture::take).unwrap_or_default()
    }

    fn is_full(&self, mailbox: &Mailbox) -> bool {
        match &self.sink {
            Sink::OutputWriter(writer) => writer.is_full(),
            Sink::Events => mailbox.holds_up(),
            Sink::Piped => mailbox.pipe_holds_up(self.which),
            Sink::Nowhere => false,
        }
    }
}
