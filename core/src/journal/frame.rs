//! Framing: a body's length and its bytes, each followed by a CRC-32 of its own.
//!
//! With one checksum, a damaged length that pointed past the end of the file would pass for a torn
//! tail, and the next writer would cut off every good record after it.

use alloc::vec::Vec;

use crate::checkpoint::codec::{Flaw, Stored};

/// What a journal begins with. Its first byte is not text, so no text file is a prefix of it.
pub(super) const MAGIC: &[u8] = b"\x89unwedge journal\n";

pub(super) const HEADER: usize = 8;
pub(super) const OVERHEAD: usize = HEADER + 4;

pub(super) fn put(body: &impl Stored, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER]);
    body.put(out);
    let (header, body) = out[start..].split_at_mut(HEADER);
    // A body of 4 GiB needs tens of millions of peers. It would be read as damaged, not misread.
    let length = u32::try_from(body.len()).unwrap_or(u32::MAX).to_be_bytes();
    header[..4].copy_from_slice(&length);
    header[4..].copy_from_slice(&checksum(&length));
    let trailer = checksum(body);
    out.extend_from_slice(&trailer);
}

/// The body of the frame at the front of `bytes`, if all of it is there.
pub(super) fn body(bytes: &[u8]) -> Result<Option<&[u8]>, Flaw> {
    let Some((&[a, b, c, d, ref sum @ ..], rest)) = bytes.split_first_chunk::<HEADER>() else {
        return Ok(None);
    };
    if checksum(&[a, b, c, d]) != *sum {
        return Err(Flaw::Malformed("the checksum of a record's length is wrong"));
    }
    let Some((body, rest)) = rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)
    else {
        return Ok(None);
    };
    match rest.first_chunk() {
        None => Ok(None),
        Some(sum) if checksum(body) == *sum => Ok(Some(body)),
        Some(_) => Err(Flaw::Malformed("the checksum of a record is wrong")),
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_be_bytes()
}
