//! Cuts a body in Amazon's binary event stream encoding, split anywhere, into messages.
//!
//! A message is a prelude, headers, a payload, and a CRC-32 of all three. The prelude is the
//! length of the message, the length of the headers, and a CRC-32 of those two. Numbers are
//! big-endian. Amazon's own decoder needs `std` and keeps a message of any size.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::framing::KEPT_CAPACITY;
use super::{Event, failure};

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

/// Whether a body that opens with `byte` may be in this encoding.
///
/// That byte is the top of a length under 32 MiB, and no text opens with it.
pub(super) fn may_open_with(byte: u8) -> bool {
    byte <= 1
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    message: Vec<u8>,
    /// The length of the current message, once its prelude is in.
    length: Option<usize>,
    /// How much of the current message has come, whether it was kept or not.
    received: usize,
}

#[derive(Debug)]
pub(super) enum Message<'a> {
    /// Its name is the `:event-type` header, and its data the payload.
    Event(Event<'a>),
    /// An exception or an error, in words.
    Failure(String),
    /// It is too large, or its payload is not UTF-8.
    Unreadable,
    /// It breaks the encoding in this way, so nothing after it can be trusted.
    Corrupt(&'static str),
}

impl Decoder {
    /// Consumes `input` up to the end of the next message, or gives `None` once it is used up.
    pub(super) fn next(&mut self, input: &mut &[u8], max_size: usize) -> Option<Message<'_>> {
        if self.length == Some(self.received) {
            self.message.clear();
            self.message.shrink_to(KEPT_CAPACITY);
            (self.length, self.received) = (None, 0);
        }
        let length = match self.length {
            Some(length) => length,
            None => {
                self.fill(input, PRELUDE, true)?;
                match message_length(&self.message) {
                    Ok(length) => *self.length.insert(length),
                    Err(fault) => return Some(Message::Corrupt(fault)),
                }
            }
        };
        self.fill(input, length, length <= max_size)?;
        Some(if self.message.len() == length { decode(&self.message) } else { Message::Unreadable })
    }

    /// Whether the body could end here without cutting a message short.
    pub(super) fn is_between_messages(&self) -> bool {
        self.received == self.length.unwrap_or(0)
    }

    /// Consumes `input` until `wanted` bytes of the message have come.
    fn fill(&mut self, input: &mut &[u8], wanted: usize, keep: bool) -> Option<()> {
        let (piece, rest) = input.split_at(input.len().min(wanted - self.received));
        *input = rest;
        self.received += piece.len();
        if keep {
            if self.received > self.message.capacity() {
                // The stated length is only a claim, so memory follows what has really come.
                let capacity = self.received.saturating_mul(2).min(wanted);
                self.message.reserve_exact(capacity - self.message.len());
            }
            self.message.extend_from_slice(piece);
        }
        (self.received == wanted).then_some(())
    }
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// `bytes` without the checksum that they end in, if it is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

fn message_length(prelude: &[u8]) -> Result<usize, &'static str> {
    let (total, headers) = checked(prelude).ok_or("a prelude fails its checksum")?.split_at(4);
    let fits = number(headers).saturating_add(PRELUDE + CHECKSUM) <= number(total);
    fits.then(|| number(total)).ok_or("a message is shorter than its headers")
}

fn decode(message: &[u8]) -> Message<'_> {
    let Some(content) = checked(message) else {
        return Message::Corrupt("a message fails its checksum");
    };
    let (headers, payload) = content[PRELUDE..].split_at(number(&content[4..8]));
    let names =
        [":message-type", ":event-type", ":exception-type", ":error-code", ":error-message"];
    let Some([kind, event, exception, code, words]) = string_headers(headers, names) else {
        return Message::Corrupt("a message has a malformed header");
    };
    match kind {
        "exception" => {
            let payload = String::from_utf8_lossy(payload);
            let words = failure::words(&payload);
            failure_of(exception, words.as_deref().unwrap_or(&payload))
        }
        "error" => failure_of(code, words),
        _ => str::from_utf8(payload)
            .map_or(Message::Unreadable, |data| Message::Event(Event::new(event, data))),
    }
}

fn failure_of(kind: &str, words: &str) -> Message<'static> {
    let separator = if kind.is_empty() || words.is_empty() { "" } else { ": " };
    Message::Failure(format!("{kind}{separator}{words}"))
}

/// The values of the string headers with these names. One that is missing is empty.
fn string_headers<'a, const N: usize>(
    mut headers: &'a [u8],
    names: [&str; N],
) -> Option<[&'a str; N]> {
    const BYTES: usize = 6;
    const STRING: usize = 7;

    let mut found = [""; N];
    while let Some(&name_length) = headers.split_off_first() {
        let mut take = |count: usize| headers.split_off(..count);
        let name = take(name_length.into())?;
        let kind = number(take(1)?);
        let length = match kind {
            // True and false.
            0 | 1 => 0,
            // Integers of 1, 2, 4 and 8 bytes.
            2..=5 => 1 << (kind - 2),
            BYTES | STRING => number(take(2)?),
            // A timestamp, and a UUID.
            8 => 8,
            9 => 16,
            _ => return None,
        };
        let value = take(length)?;
        if let Some(at) = names.iter().position(|wanted| wanted.as_bytes() == name)
            && kind == STRING
        {
            found[at] = str::from_utf8(value).ok()?;
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_follows_neither_a_claimed_length_nor_a_message_over_the_limit() {
        let lengths = [0, 0xff, 0, 0, 0, 0, 0, 0];
        let prelude = [&lengths[..], &crc32fast::hash(&lengths).to_be_bytes()].concat();
        for (limit, most) in [(usize::MAX, 2 * (PRELUDE + 5000)), (3000, PRELUDE)] {
            let mut decoder = Decoder::default();
            assert!(decoder.next(&mut &prelude[..], limit).is_none());
            assert!(decoder.next(&mut &[0; 5000][..], limit).is_none());
            assert!(decoder.message.capacity() <= most);
        }
    }
}
