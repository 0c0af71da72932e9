//! Framing: a 32-bit body length and a 16-bit kind, both big-endian, before each body.

use bytes::{Buf, BytesMut};

use super::{Frame, WireError, body};

const HEADER: usize = 6;
/// A buffer that has held more than this is freed once empty, so that a quiet peer costs little.
const KEEP: usize = 1024;
/// A view keeps the whole buffer alive, so a body that is this many times smaller is copied out.
const SLIVER: usize = 8;

/// Appends a frame. After an error `out` is as it was.
pub(super) fn encode(frame: &Frame, max_frame: u32, out: &mut BytesMut) -> Result<(), WireError> {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER]);
    let encoded = body::encode(frame, out).and_then(|kind| {
        let length = check(kind, (out.len() - start - HEADER) as u64, max_frame)?;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        out[start + 4..start + HEADER].copy_from_slice(&kind.to_be_bytes());
        Ok(())
    });
    encoded.inspect_err(|_| out.truncate(start))
}

/// The length of the longest run of whole frames at the front of `encoded` that fits in `budget`,
/// or of the first frame if that alone is longer.
pub(super) fn whole_frames(encoded: &[u8], budget: usize) -> usize {
    let mut end = 0;
    while let Some((length, _)) = header(&encoded[end..]) {
        let next = end + HEADER + length as usize;
        if end > 0 && next > budget {
            break;
        }
        end = next;
    }
    end
}

#[inline]
fn header(bytes: &[u8]) -> Option<(u32, u16)> {
    let &[a, b, c, d, e, f] = bytes.first_chunk()?;
    Some((u32::from_be_bytes([a, b, c, d]), u16::from_be_bytes([e, f])))
}

#[inline]
fn check(kind: u16, length: u64, max_frame: u32) -> Result<u32, WireError> {
    let limit = body::limit(kind, max_frame);
    match u32::try_from(length) {
        Ok(length) if length <= limit => Ok(length),
        _ => Err(WireError::Oversized { kind, length, limit }),
    }
}

/// Bytes that are on their way somewhere, in storage that does not outlive a burst.
#[derive(Debug, Default)]
pub(super) struct Buffer {
    pub bytes: BytesMut,
    grown: bool,
    /// The most room that it has had, which is about the size of its storage.
    footprint: usize,
}

impl Buffer {
    #[inline]
    pub fn note_growth(&mut self) {
        self.grown |= self.bytes.len() > KEEP;
        self.footprint = self.footprint.max(self.bytes.capacity());
    }

    #[inline]
    pub fn release_if_empty(&mut self) {
        if self.grown && self.bytes.is_empty() {
            *self = Self::default();
        }
    }
}

/// Turns bytes, split anywhere, into frames. It holds only what has arrived, and never allocates
/// for the length that a header claims.
#[derive(Debug, Default)]
pub(super) struct Decoder {
    buffer: Buffer,
    /// How much at the front of `buffer` is done with. It is cut off once a read, not once a frame.
    taken: usize,
    /// What is still to come of a frame of an unknown kind.
    skipping: usize,
    /// The length of that frame's body.
    unknown: usize,
    pub greeted: bool,
}

/// A frame whose whole body comes next in the buffer.
#[derive(Clone, Copy)]
pub(super) struct Arrived {
    pub kind: u16,
    length: usize,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        let skipped = self.skipping.min(bytes.len());
        self.skipping -= skipped;
        self.cut();
        self.buffer.bytes.extend_from_slice(&bytes[skipped..]);
        self.buffer.note_growth();
    }

    /// The next frame of a known kind, if all of it has arrived. The caller must `take` it.
    #[inline]
    pub fn next(&mut self, max_frame: u32) -> Result<Option<Arrived>, WireError> {
        while let Some((length, kind)) = header(&self.buffer.bytes[self.taken..]) {
            match (self.greeted, kind == body::HELLO) {
                (false, false) => return Err(WireError::NoHello),
                (true, true) => return Err(WireError::RepeatedHello),
                _ => {}
            }
            let length = check(kind, length.into(), max_frame)? as usize;
            let arrived = self.buffered() - HEADER;
            if !body::is_known(kind) {
                (self.unknown, self.skipping) = (length, length.saturating_sub(arrived));
                self.taken += HEADER + length.min(arrived);
                continue;
            }
            if arrived < length {
                return Ok(None);
            }
            self.taken += HEADER;
            return Ok(Some(Arrived { kind, length }));
        }
        self.cut();
        self.buffer.release_if_empty();
        Ok(None)
    }

    /// Decodes what `next` has just found. `None` means that it is malformed.
    #[inline]
    pub fn take(&mut self, Arrived { kind, length }: Arrived) -> Option<Frame> {
        if body::has_payload(kind) && length >= self.buffer.footprint / SLIVER {
            self.cut();
            return body::decode_shared(kind, self.buffer.bytes.split_to(length).freeze());
        }
        self.taken += length;
        body::decode(kind, &self.buffer.bytes[self.taken - length..self.taken])
    }

    fn cut(&mut self) {
        self.buffer.bytes.advance(core::mem::take(&mut self.taken));
    }

    #[inline]
    pub fn buffered(&self) -> usize {
        self.buffer.bytes.len() - self.taken
    }

    pub fn skipped(&self) -> usize {
        if self.skipping == 0 { 0 } else { self.unknown - self.skipping }
    }

    pub fn is_between_frames(&self) -> bool {
        self.buffered() == 0 && self.skipping == 0
    }
}
