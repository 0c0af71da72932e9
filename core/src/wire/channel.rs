//! One end of a control channel: the handshake, pongs, and the order in which frames go out.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use bytes::{Buf, BytesMut};

use super::envelope::{self, Arrived, Buffer, Decoder};
use super::{DEFAULT_MAX_FRAME, Frame, Hello, VERSION, WireError, body};

/// The most that a ping, a pong or Cancel waits behind, unless one frame is longer.
const CHUNK: usize = 16 * 1024;
/// Every end accepts this much, so that the protocol's own frames always fit.
const LEAST_MAX_FRAME: u32 = CHUNK as u32;
/// How much is kept of the reason for a refusal. It ends up in logs, where escapes multiply it.
const LONGEST_REASON: usize = 1024;

/// One end of a control channel, in either role.
///
/// It sends Hello, checks the other end's, answers pings, and skips unknown kinds. Its memory is
/// what you have [`send`](Self::send) and not yet written, plus what you have given to
/// [`receive`](Self::receive) and not yet polled: at most one frame, if you poll after each read.
#[derive(Debug)]
pub struct Channel {
    decoder: Decoder,
    max_frame: u32,
    their_max_frame: u32,
    offers: Vec<String>,
    failure: Option<Box<WireError>>,
    /// The protocol's own frames, which overtake `queue`.
    urgent: BytesMut,
    queue: Buffer,
    /// How much of `queue` has been offered for writing, and so must go before `urgent`.
    committed: usize,
    /// Only the latest ping is answered, so a flood of them costs nothing.
    owed_pong: Option<u32>,
}

impl Channel {
    /// An end with the default Hello already queued.
    pub fn new() -> Self {
        Self::with_hello(Hello::default()).expect("the default Hello is short")
    }

    /// An end that announces this Hello. A `max_frame` under 16 KiB is raised to that.
    ///
    /// # Errors
    /// If the capabilities make the Hello longer than 4 KiB.
    pub fn with_hello(mut hello: Hello) -> Result<Self, WireError> {
        hello.max_frame = hello.max_frame.max(LEAST_MAX_FRAME);
        let mut channel = Self {
            decoder: Decoder::default(),
            max_frame: hello.max_frame,
            their_max_frame: DEFAULT_MAX_FRAME,
            offers: hello.offers.clone(),
            failure: None,
            urgent: BytesMut::new(),
            queue: Buffer::default(),
            committed: 0,
            owed_pong: None,
        };
        channel.send(&Frame::Hello(hello))?;
        Ok(channel)
    }

    /// Takes bytes that were read. After an error they are discarded.
    pub fn receive(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.decoder.push(bytes);
        }
    }

    /// The next whole frame, if one has arrived.
    ///
    /// # Errors
    /// If the other end broke the protocol or refused us. The error is final, and a Refuse frame
    /// that explains it is queued.
    #[inline]
    pub fn poll_frame(&mut self) -> Result<Option<Frame>, WireError> {
        if let Some(failure) = &self.failure {
            return Err(WireError::clone(failure));
        }
        let arrived = match self.decoder.next(self.max_frame) {
            Ok(Some(arrived)) => arrived,
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.fail(error)),
        };
        // Other frames are not looked at here: moving one costs about as much as decoding it.
        if body::is_for_the_channel(arrived.kind) {
            return self.attend_to(arrived).map(Some).map_err(|error| self.fail(error));
        }
        match self.decoder.take(arrived) {
            None => Err(self.fail(WireError::Malformed(arrived.kind))),
            frame => Ok(frame),
        }
    }

    /// Checks the end of input, once every frame has been polled.
    ///
    /// # Errors
    /// If the input ended inside a frame.
    pub fn finish(&self) -> Result<(), WireError> {
        if self.decoder.is_between_frames() { Ok(()) } else { Err(WireError::Truncated) }
    }

    /// Queues a frame. Ping, Pong, Cancel and Refuse overtake the others.
    ///
    /// # Errors
    /// If the other end would not accept it. Nothing is queued, and the channel carries on.
    pub fn send(&mut self, frame: &Frame) -> Result<(), WireError> {
        let limit = self.their_max_frame;
        match frame {
            Frame::Hello(_)
            | Frame::Refuse(_)
            | Frame::Ping(_)
            | Frame::Pong(_)
            | Frame::Cancel => {
                envelope::encode(frame, limit, &mut self.urgent)?;
            }
            Frame::TunnelBody(body) if body.len() > CHUNK => {
                for chunk in body.chunks(CHUNK) {
                    self.send(&Frame::TunnelBody(body.slice_ref(chunk)))?;
                }
            }
            _ => envelope::encode(frame, limit, &mut self.queue.bytes)?,
        }
        self.queue.note_growth();
        Ok(())
    }

    /// The next bytes to write. Empty if there are none.
    pub fn pending(&mut self) -> &[u8] {
        if self.committed == 0 && self.urgent.is_empty() {
            self.committed = envelope::whole_frames(&self.queue.bytes, CHUNK);
        }
        if self.committed > 0 { &self.queue.bytes[..self.committed] } else { &self.urgent }
    }

    /// Says that this many bytes of [`pending`](Self::pending) were written.
    pub fn advance(&mut self, written: usize) {
        if self.committed > 0 {
            let written = written.min(self.committed);
            self.committed -= written;
            self.queue.bytes.advance(written);
            self.queue.release_if_empty();
        } else {
            self.urgent.advance(written.min(self.urgent.len()));
            if let Some(number) = self.owed_pong.take() {
                self.owe_pong(number);
            }
        }
    }

    /// How many bytes are waiting to be written.
    pub fn unsent(&self) -> usize {
        self.urgent.len() + self.queue.bytes.len()
    }

    /// How many bytes have been received and not yet polled as frames.
    pub fn unread(&self) -> usize {
        self.decoder.buffered()
    }

    /// As [`unread`](Self::unread), with what has arrived of a frame that is being skipped.
    #[doc(hidden)]
    pub fn unfinished(&self) -> usize {
        self.decoder.buffered() + self.decoder.skipped()
    }

    fn attend_to(&mut self, arrived: Arrived) -> Result<Frame, WireError> {
        let frame = self.decoder.take(arrived).ok_or(match self.decoder.greeted {
            true => WireError::Malformed(arrived.kind),
            false => WireError::NoHello,
        })?;
        match &frame {
            Frame::Hello(hello) => self.greet(hello)?,
            Frame::Ping(number) => self.owe_pong(*number),
            Frame::Refuse(why) => {
                let start = (0..=LONGEST_REASON).rev().find_map(|end| why.get(..end));
                return Err(WireError::Refused(start.unwrap_or_default().into()));
            }
            _ => {}
        }
        Ok(frame)
    }

    fn owe_pong(&mut self, number: u32) {
        if self.urgent.is_empty() {
            self.send_own(&Frame::Pong(number));
        } else {
            self.owed_pong = Some(number);
        }
    }

    fn greet(&mut self, hello: &Hello) -> Result<(), WireError> {
        if !(hello.min_version..=hello.max_version).contains(&VERSION) {
            return Err(WireError::Version { min: hello.min_version, max: hello.max_version });
        }
        if let Some(lacking) = hello.needs.iter().find(|need| !self.offers.contains(need)) {
            return Err(WireError::Capability(lacking.clone()));
        }
        self.their_max_frame = hello.max_frame.max(LEAST_MAX_FRAME);
        self.decoder.greeted = true;
        Ok(())
    }

    #[cold]
    fn fail(&mut self, error: WireError) -> WireError {
        if !matches!(error, WireError::Refused(_)) {
            self.send_own(&Frame::Refuse(error.to_string()));
        }
        self.decoder = Decoder::default();
        self.failure = Some(Box::new(error.clone()));
        error
    }

    fn send_own(&mut self, frame: &Frame) {
        // Only a refusal that quotes a huge capability can be too long, and it is a courtesy.
        let _ = self.send(frame);
    }
}

impl Default for Channel {
    fn default() -> Self {
        Self::new()
    }
}
