//! A control channel on a pipe. Handles write to it directly, and the loop finishes what they
//! could not.

use std::io::{self, ErrorKind};
use std::task::{Context, Poll};

use unwedge_core::wire::Frame;

use super::mailbox::Wakers;
use super::protocol::Protocol;
use crate::Error;
use crate::sys::Pipe;

/// A sender waits while more than this is unwritten.
const UNSENT: usize = 256 * 1024;

#[derive(Debug)]
pub(crate) struct Link {
    pub protocol: Box<dyn Protocol>,
    pub pipe: Option<Box<dyn Pipe>>,
    /// Whether work has been sent that the core has not been told of.
    pub assigned: bool,
    /// How much the other end has made room for, by reading, since the loop last took this.
    pub taken: usize,
    writing: Writing,
    /// Whether the last frame that was queued is a report of progress.
    reported: bool,
    /// Whether the pipe has refused bytes or a flush since it last woke the loop.
    stalled: bool,
    unflushed: bool,
    senders: Wakers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Writing {
    Open,
    /// Shut down once everything is written.
    Finishing,
    Finished,
    /// The other end takes no more. What it has already sent can still be read.
    Broken,
}

impl Link {
    pub fn new(pipe: Box<dyn Pipe>, protocol: Box<dyn Protocol>) -> Self {
        Self {
            protocol,
            pipe: Some(pipe),
            assigned: false,
            taken: 0,
            writing: Writing::Open,
            reported: false,
            stalled: false,
            unflushed: false,
            senders: Wakers::default(),
        }
    }

    pub fn buffered(&self) -> usize {
        self.unsent() + self.protocol.buffered().1
    }

    pub fn unsent(&self) -> usize {
        self.protocol.buffered().0
    }

    fn has_room(&self) -> bool {
        self.unsent() < UNSENT
    }

    pub fn poll_send(&mut self, cx: &mut Context<'_>, frame: &Frame) -> Poll<Result<(), Error>> {
        if self.writing == Writing::Open && !self.has_room() {
            return self.senders.wait(cx);
        }
        Poll::Ready(self.send(frame))
    }

    /// Queues a frame however much is queued already, and writes what it can.
    pub fn send(&mut self, frame: &Frame) -> Result<(), Error> {
        if self.writing != Writing::Open {
            return Err(Error::Closed);
        }
        self.protocol.send(frame)?;
        self.reported = matches!(frame, Frame::Progress(_));
        if !self.stalled {
            self.write();
        }
        if self.writing == Writing::Broken { Err(Error::Closed) } else { Ok(()) }
    }

    /// Reports progress. A note that there is no room for is left out, and reports that wait with
    /// nothing between them are merged, so the queue stays bounded and the fact always arrives.
    pub fn report_progress(&mut self, note: String) {
        let done = match self.has_room() {
            true => self.send(&Frame::Progress(note)).is_ok(),
            false => self.reported,
        };
        if !done {
            let _ = self.send(&Frame::Progress(String::new()));
        }
    }

    /// Ready once all that is queued has been written, or never will be.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let writing = matches!(self.writing, Writing::Open | Writing::Finishing);
        if writing && self.stalled { self.senders.wait(cx) } else { Poll::Ready(()) }
    }

    /// Writes what is queued, and then shuts the pipe down.
    pub fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.writing == Writing::Open {
            self.writing = Writing::Finishing;
            self.write();
        }
        match self.writing {
            Writing::Open | Writing::Finishing => self.senders.wait(cx),
            Writing::Finished => Poll::Ready(Ok(())),
            Writing::Broken => Poll::Ready(Err(Error::Closed)),
        }
    }

    /// Writes what it can without waiting.
    pub fn write(&mut self) {
        let (unsent, written) = (self.unsent(), self.write_all());
        if self.stalled {
            self.taken += unsent.saturating_sub(self.unsent());
        }
        self.stalled = written.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if written.is_err() && !self.stalled {
            self.writing = Writing::Broken;
        }
        if self.has_room() || self.writing != Writing::Open {
            std::mem::take(&mut self.senders).wake();
        }
    }

    fn write_all(&mut self) -> io::Result<()> {
        let (Writing::Open | Writing::Finishing, Some(pipe)) = (self.writing, &mut self.pipe)
        else {
            return Ok(());
        };
        while let pending @ [_, ..] = self.protocol.pending() {
            match pipe.write(pending)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => self.protocol.advance(written),
            }
            self.unflushed = true;
        }
        if self.unflushed {
            pipe.flush()?;
            self.unflushed = false;
        }
        if self.writing == Writing::Finishing {
            match pipe.shutdown() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
                // Everything has been written. The other end may have read it and closed already.
                _ => self.writing = Writing::Finished,
            }
        }
        Ok(())
    }

    /// Closes the pipe and frees the buffers.
    pub fn close(&mut self) {
        let pipe = self.pipe.take();
        if self.writing != Writing::Finished {
            // The caller may have kept a clone of the socket, which would hold it open.
            let _ = pipe.map(|mut pipe| pipe.shutdown());
            self.writing = Writing::Broken;
        }
        if self.buffered() > 0 {
            self.protocol.clear();
        }
        std::mem::take(&mut self.senders).wake();
    }
}
