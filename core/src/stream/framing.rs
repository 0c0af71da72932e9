//! Cuts a body, split anywhere, into events.
//!
//! Server-sent events follow the WHATWG rules. Those rules ignore a line that opens with `{`, so
//! the same reader can take such a line as the start of a bare JSON object. That one addition
//! covers NDJSON, a plain error body, the elements of a streamed array, and an error that a
//! server writes into an event stream without `data:`.

use alloc::vec::Vec;

use memchr::memchr2;

use super::Event;
use super::brackets::{Brackets, Scan};

const BOM: &[u8] = b"\xEF\xBB\xBF";
/// No field that we read has a longer name.
const MAX_FIELD: usize = "event".len();
/// Real event names are a few dozen bytes.
const MAX_NAME: usize = 1024;
/// A larger buffer is given back after its event, so that one image does not pin its memory.
pub(super) const KEPT_CAPACITY: usize = 64 * 1024;

#[derive(Debug)]
pub(super) struct Framer {
    state: State,
    /// The last line ended with CR, so an LF that comes next belongs to it.
    after_cr: bool,
    field: Vec<u8>,
    name: Vec<u8>,
    data: Vec<u8>,
    /// A `data` field has been seen, even an empty one.
    has_data: bool,
    /// The event passed a limit, and the rest of it is being skipped.
    oversized: bool,
    /// The buffers still hold the event that was last handed out.
    spent: bool,
    pub(super) max_event: usize,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// At the start of the body, with this much of a byte order mark matched.
    Bom(usize),
    LineStart,
    FieldName,
    /// Just after the colon, where one space is dropped.
    Colon(Field),
    Value(Field),
    /// Between bare objects: white space, or the punctuation of the array that holds them.
    Gap,
    Object(Brackets),
    /// At the start of a line inside a bare object.
    ObjectLine(Brackets),
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Data,
    Name,
    Ignored,
}

/// What a step of the framer has just completed.
enum Cut {
    Event,
    Object,
}

impl Framer {
    pub(super) fn new(max_event: usize) -> Self {
        Self {
            state: State::Bom(0),
            after_cr: false,
            field: Vec::new(),
            name: Vec::new(),
            data: Vec::new(),
            has_data: false,
            oversized: false,
            spent: false,
            max_event,
        }
    }

    /// Consumes `input` up to the end of the next event.
    ///
    /// Gives `None` once `input` is used up, and `Some(None)` for an event that cannot be read
    /// because it is too large or is not UTF-8.
    pub(super) fn next(&mut self, input: &mut &[u8]) -> Option<Option<Event<'_>>> {
        if self.spent {
            self.clear();
        }
        let cut = loop {
            if let Some(cut) = self.step(*input.first()?, input) {
                break cut;
            }
        };
        self.spent = true;
        let name = if self.name.is_empty() { Ok("") } else { str::from_utf8(&self.name) };
        Some(match (name, str::from_utf8(&self.data), cut) {
            _ if self.oversized => None,
            (Ok(name), Ok(data), Cut::Event) => Some(Event::new(name, data)),
            (_, Ok(data), Cut::Object) => Some(Event::bare(data)),
            _ => None,
        })
    }

    /// Whether the body could end here without cutting an event short.
    pub(super) fn is_between_events(&self) -> bool {
        let at_rest =
            matches!(self.state, State::LineStart | State::Gap | State::Value(Field::Ignored));
        at_rest && (self.spent || !self.has_data && self.name.is_empty())
    }

    /// The server-sent event that the body is in the middle of, as far as it has come.
    pub(super) fn unfinished(&self) -> Option<Event<'_>> {
        let (name, data) = (str::from_utf8(&self.name).ok()?, str::from_utf8(&self.data).ok()?);
        (self.has_data && !self.spent).then(|| Event::new(name, data))
    }

    /// Consumes some of `input`, which opens with `byte`, or moves to a state that will.
    fn step(&mut self, byte: u8, input: &mut &[u8]) -> Option<Cut> {
        if core::mem::take(&mut self.after_cr) && byte == b'\n' {
            *input = &input[1..];
            return None;
        }
        match self.state {
            State::Bom(matched) if byte == BOM[matched] => {
                *input = &input[1..];
                self.state = match matched + 1 {
                    3 => State::LineStart,
                    matched => State::Bom(matched),
                };
            }
            State::Bom(0) => self.state = State::LineStart,
            State::Bom(_) => self.state = State::Value(Field::Ignored),
            State::LineStart => return self.start_line(byte, input),
            State::FieldName => self.read_field_name(input),
            State::Colon(field) => {
                *input = &input[usize::from(byte == b' ')..];
                self.state = State::Value(field);
            }
            State::Value(field) => self.read_value(field, input),
            State::Gap => match byte {
                b'{' => self.state = State::Object(Brackets::default()),
                b'[' | b']' | b',' | b' ' | b'\t' => *input = &input[1..],
                _ => self.state = State::Value(Field::Ignored),
            },
            State::Object(brackets) => return self.read_object(brackets, input),
            State::ObjectLine(brackets) => match byte {
                b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'}' | b']' | b',' => {
                    self.state = State::Object(brackets);
                }
                // No printer of JSON starts a line so. A broken object must not swallow the
                // events that follow it.
                _ => self.abandon_object(),
            },
        }
        None
    }

    fn start_line(&mut self, byte: u8, input: &mut &[u8]) -> Option<Cut> {
        match byte {
            b'\r' | b'\n' => {
                self.end_line(input);
                if self.has_data {
                    return Some(Cut::Event);
                }
                self.clear();
            }
            b'{' | b'[' | b']' | b',' | b' ' | b'\t' if !self.has_data => self.state = State::Gap,
            // Nearly every line, so it is not spelt out a byte at a time.
            _ if input.starts_with(b"data:") => {
                *input = &input[b"data:".len()..];
                self.state = State::Colon(self.open_data());
            }
            _ => {
                self.field.clear();
                self.state = State::FieldName;
            }
        }
        None
    }

    fn end_line(&mut self, input: &mut &[u8]) {
        self.after_cr = input[0] == b'\r';
        *input = &input[1..];
        self.state = State::LineStart;
    }

    fn read_field_name(&mut self, input: &mut &[u8]) {
        while let Some((&byte, rest)) = input.split_first() {
            if matches!(byte, b':' | b'\r' | b'\n') {
                *input = &input[usize::from(byte == b':')..];
                self.state = match self.open_field() {
                    Field::Ignored => State::Value(Field::Ignored),
                    field => State::Colon(field),
                };
                return;
            }
            if self.field.len() == MAX_FIELD {
                self.state = State::Value(Field::Ignored);
                return;
            }
            self.field.push(byte);
            *input = rest;
        }
    }

    fn open_field(&mut self) -> Field {
        match self.field.as_slice() {
            b"data" => {}
            b"event" => {
                self.name.clear();
                return Field::Name;
            }
            // Older llama.cpp servers report a failure in a field of this name and then send
            // `[DONE]`. To ignore the field would be to call that stream completed.
            b"error" => self.name.clone_from(&self.field),
            _ => return Field::Ignored,
        }
        self.open_data()
    }

    fn open_data(&mut self) -> Field {
        if core::mem::replace(&mut self.has_data, true) {
            self.push_data(b"\n");
        }
        Field::Data
    }

    fn read_value(&mut self, field: Field, input: &mut &[u8]) {
        let (value, rest) = input.split_at(memchr2(b'\n', b'\r', input).unwrap_or(input.len()));
        match field {
            Field::Data => self.push_data(value),
            Field::Name => {
                let room = MAX_NAME - self.name.len();
                self.name.extend_from_slice(&value[..value.len().min(room)]);
            }
            Field::Ignored => {}
        }
        *input = rest;
        if !rest.is_empty() {
            self.end_line(input);
        }
    }

    fn read_object(&mut self, mut brackets: Brackets, input: &mut &[u8]) -> Option<Cut> {
        let (used, scan) = brackets.scan(input);
        self.push_data(&input[..used]);
        *input = &input[used..];
        match scan {
            Scan::More => self.state = State::Object(brackets),
            Scan::LineEnd => self.state = State::ObjectLine(brackets),
            Scan::Broken => self.abandon_object(),
            Scan::Closed => {
                self.state = State::Gap;
                return Some(Cut::Object);
            }
        }
        None
    }

    fn abandon_object(&mut self) {
        self.clear();
        self.state = State::LineStart;
    }

    fn push_data(&mut self, bytes: &[u8]) {
        let length = self.data.len() + bytes.len();
        if self.oversized || length > self.max_event {
            self.oversized = true;
            self.data = Vec::new();
            return;
        }
        if length > self.data.capacity() {
            // Doubling alone could overshoot the limit by as much again.
            let capacity = length.next_power_of_two().min(self.max_event);
            self.data.reserve_exact(capacity - self.data.len());
        }
        self.data.extend_from_slice(bytes);
    }

    fn clear(&mut self) {
        self.name.clear();
        self.data.clear();
        if self.data.capacity() > KEPT_CAPACITY {
            self.data = Vec::new();
        }
        (self.has_data, self.oversized, self.spent) = (false, false, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_event_is_not_kept() {
        for opening in ["data: ", "event: ", ": ", "", "{\"a\":\"", "{\"a\":"] {
            let mut framer = Framer::new(3000);
            assert!(framer.next(&mut opening.as_bytes()).is_none());
            for _ in 0..100 {
                assert!(framer.next(&mut &[b'['; 700][..]).is_none());
                assert!(framer.data.capacity() <= 3000, "{opening}");
                assert!(framer.name.len() <= MAX_NAME && framer.field.len() <= MAX_FIELD);
            }
        }
    }
}
