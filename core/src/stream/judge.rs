//! Turns the bytes of a body into the supervisor's inputs.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::fmt;

use super::dialect::recognise;
use super::event_stream::{self, Decoder, Message};
use super::framing::Framer;
use super::loops::LoopDetector;
use super::{BuiltIn, Dialect, Event, MAX_EVENT_SIZE, MAX_MESSAGE_SIZE, Meaning, failure, json};
use crate::{Ending, Input};

/// Reads one response body in one dialect, and says what each piece of it proves.
///
/// It keeps no time, and only looks at the bytes. How they are split makes no difference.
///
/// ```
/// use unwedge_core::stream::{BuiltIn, Judge};
/// use unwedge_core::{Ending, Input};
///
/// let mut judge = Judge::new(BuiltIn::OpenAiChat);
/// assert_eq!(judge.feed(b": keep-alive\n\n"), Some(Input::Life));
/// assert_eq!(judge.feed(br#"data: {"choices":[{"delta":{"content":"Hi"#), Some(Input::Life));
/// assert_eq!(judge.feed(b"\"}}]}\n\n"), Some(Input::Progress));
/// assert_eq!(judge.finish(), Ending::Truncated);
/// ```
pub struct Judge {
    encoding: Encoding,
    framer: Framer,
    reader: Reader,
    /// Whether the ending was inferred from a close, and not stated by a terminal event.
    pub(super) inferred: bool,
}

enum Encoding {
    /// The first byte decides, because Bedrock sends its errors as text.
    Undecided,
    Text,
    Binary(Decoder),
}

/// What has been made of the events so far, however they were framed.
struct Reader {
    dialect: Box<dyn Dialect>,
    built_in: Option<BuiltIn>,
    loops: Option<LoopDetector>,
    events: u64,
    had_content: bool,
    ending: Option<Ending>,
    /// Why the stream failed; or, before its end, why it will have if the body stops here.
    message: Option<String>,
}

impl Judge {
    /// A judge for one of the built-in dialects.
    pub fn new(dialect: BuiltIn) -> Self {
        Self::boxed(dialect.create(), Some(dialect))
    }

    /// A judge for a dialect of your own.
    pub fn custom(dialect: impl Dialect) -> Self {
        Self::boxed(Box::new(dialect), None)
    }

    fn boxed(dialect: Box<dyn Dialect>, built_in: Option<BuiltIn>) -> Self {
        let encoding = match built_in {
            Some(BuiltIn::Auto | BuiltIn::Bedrock) => Encoding::Undecided,
            _ => Encoding::Text,
        };
        let reader = Reader {
            dialect,
            built_in,
            loops: None,
            events: 0,
            had_content: false,
            ending: None,
            message: None,
        };
        Self { encoding, framer: Framer::new(MAX_EVENT_SIZE), reader, inferred: false }
    }

    /// Sets the size past which an event is skipped unread. The default is [`MAX_EVENT_SIZE`].
    #[must_use]
    pub fn max_event_size(mut self, bytes: usize) -> Self {
        self.framer.max_event = bytes;
        self
    }

    /// Counts a model's loop as life and not as progress, so that the busy limit ends it. This is
    /// off by default.
    ///
    /// A loop is one passage of up to 16 KiB, repeated exactly, at least three times and for at
    /// least 1 KiB. The first byte that differs is progress again. It takes up to 80 KiB of memory.
    #[must_use]
    pub fn detect_loops(mut self, detect: bool) -> Self {
        self.reader.loops = detect.then(LoopDetector::default);
        self
    }

    /// Reads the next piece of the body, and gives the most that it proves: [`Input::End`],
    /// [`Input::Progress`] or [`Input::Life`].
    ///
    /// An empty piece proves nothing, and neither does any after the ending.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Option<Input> {
        if bytes.is_empty() || self.reader.ending.is_some() {
            return None;
        }
        let mut proof = Input::Life;
        while let Some(input) = self.next(&mut bytes) {
            match input {
                Input::Life => {}
                Input::End(_) => return Some(input),
                progress => proof = progress,
            }
        }
        Some(proof)
    }

    /// Consumes `bytes` up to the end of the next event, and gives what that proves.
    fn next(&mut self, bytes: &mut &[u8]) -> Option<Input> {
        let reader = &mut self.reader;
        let decoder = match &mut self.encoding {
            Encoding::Text => return Some(reader.read(self.framer.next(bytes)?)),
            Encoding::Binary(decoder) => decoder,
            Encoding::Undecided => {
                let binary = event_stream::may_open_with(*bytes.first()?);
                self.encoding =
                    if binary { Encoding::Binary(Decoder::default()) } else { Encoding::Text };
                return Some(Input::Life);
            }
        };
        let message = decoder.next(bytes, self.framer.max_event)?;
        if reader.built_in == Some(BuiltIn::Auto) {
            if let Message::Corrupt(_) = message {
                self.encoding = Encoding::Text;
                return Some(Input::Life);
            }
            reader.adopt(BuiltIn::Bedrock);
        }
        Some(match message {
            Message::Event(event) => reader.read(Some(event)),
            Message::Unreadable => reader.read(None),
            Message::Failure(words) => reader.fail(words),
            Message::Corrupt(fault) => reader.fail(format!("the event stream is corrupt: {fault}")),
        })
    }

    /// Takes note that the body closed cleanly, and gives the stream's ending.
    ///
    /// Do not call this for a body that broke off with an error: that one is truncated.
    pub fn finish(&mut self) -> Ending {
        if let Some(ending) = self.reader.ending {
            return ending;
        }
        self.inferred = true;
        let between_events = match &self.encoding {
            Encoding::Binary(decoder) => decoder.is_between_messages(),
            _ => self.framer.is_between_events() || self.read_unterminated_event(),
        };
        let reader = &mut self.reader;
        *reader.ending.insert(if reader.message.is_some() {
            Ending::Failed
        } else if reader.dialect.may_close(between_events) {
            Ending::Completed
        } else {
            Ending::Truncated
        })
    }

    /// Several chat servers leave out the blank line after their last event. If the answer was
    /// finished before that event and all of its data is there, this reads it and says so.
    fn read_unterminated_event(&mut self) -> bool {
        let reader = &mut self.reader;
        let is_chat = matches!(reader.built_in, Some(BuiltIn::OpenAiChat | BuiltIn::Cloudflare));
        let event = self.framer.unfinished().filter(|event| {
            is_chat
                && reader.dialect.may_close(true)
                && (event.is_done() || json::members(event.data(), []).is_some())
        });
        let Some(event) = event else { return false };
        if let Meaning::Failed(words) = reader.meaning(event) {
            reader.fail(words);
        }
        true
    }

    /// The built-in dialect in use, if any. [`BuiltIn::Auto`] gives way to the one that it finds.
    pub fn built_in(&self) -> Option<BuiltIn> {
        self.reader.built_in
    }

    /// How the stream ended, once a terminal event or [`finish`](Self::finish) has settled it.
    pub fn ending(&self) -> Option<Ending> {
        self.reader.ending
    }

    /// The provider's message, cut to 4 KiB, if the stream failed.
    pub fn message(&self) -> Option<&str> {
        self.reader.ending.and(self.reader.message.as_deref())
    }

    /// Whether a delta has carried any of the answer: text, reasoning, a tool call or an image.
    pub fn had_content(&self) -> bool {
        self.reader.had_content
    }

    /// The length in bytes of the passage that the model is repeating, if
    /// [`detect_loops`](Self::detect_loops) is on and the answer so far ends in a loop.
    pub fn loop_length(&self) -> Option<usize> {
        self.reader.loops.as_ref()?.passage()
    }
}

impl Reader {
    fn adopt(&mut self, found: BuiltIn) {
        (self.dialect, self.built_in) = (found.create(), Some(found));
    }

    /// What an event proves. `None` is one that cannot be read.
    #[inline]
    fn read(&mut self, event: Option<Event<'_>>) -> Input {
        self.events += 1;
        self.message = None;
        let Some(event) = event else { return Input::Life };
        if self.built_in == Some(BuiltIn::Auto)
            && let Some(found) = recognise(event)
        {
            self.adopt(found);
        }
        match self.meaning(event) {
            Meaning::Content => {
                self.had_content = true;
                if self.only_repeats(event) { Input::Life } else { Input::Progress }
            }
            // A loop makes the usage grow too, and may open a block for each repeat.
            Meaning::Progress if self.is_looping() => Input::Life,
            Meaning::Progress => Input::Progress,
            Meaning::Life => Input::Life,
            Meaning::Unknown => {
                if self.events == 1 && event.is_bare() {
                    self.message = failure::words(event.data()).map(shorten);
                }
                Input::Life
            }
            Meaning::Completed => Input::End(*self.ending.insert(Ending::Completed)),
            Meaning::Failed(words) => self.fail(words),
        }
    }

    #[inline]
    fn meaning(&mut self, event: Event<'_>) -> Meaning {
        match self.dialect.read(event) {
            Meaning::Unknown => failure::reported(event).unwrap_or(Meaning::Unknown),
            known => known,
        }
    }

    fn fail(&mut self, words: String) -> Input {
        self.message = Some(shorten(words));
        Input::End(*self.ending.insert(Ending::Failed))
    }

    fn is_looping(&self) -> bool {
        self.loops.as_ref().is_some_and(|loops| loops.passage().is_some())
    }

    /// Whether `event` has words, and all of them go on with a loop.
    #[inline]
    fn only_repeats(&mut self, event: Event<'_>) -> bool {
        let Some(loops) = &mut self.loops else { return false };
        let mut repeats = None;
        self.dialect.content_text(event, &mut |text| {
            if !text.is_empty() {
                *repeats.get_or_insert(true) &= loops.repeats(text.as_bytes());
            }
        });
        repeats.unwrap_or(false)
    }
}

fn shorten(mut message: String) -> String {
    let end = (0..=MAX_MESSAGE_SIZE).rfind(|&at| message.is_char_boundary(at));
    message.truncate(end.unwrap_or(0));
    message.shrink_to_fit();
    message
}

impl From<BuiltIn> for Judge {
    fn from(dialect: BuiltIn) -> Self {
        Self::new(dialect)
    }
}

impl fmt::Debug for Judge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judge")
            .field("built_in", &self.reader.built_in)
            .field("events", &self.reader.events)
            .field("had_content", &self.reader.had_content)
            .field("ending", &self.reader.ending)
            .finish_non_exhaustive()
    }
}
