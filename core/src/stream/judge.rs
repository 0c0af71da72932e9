//! Turns the bytes of a body into the supervisor's inputs.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use super::dialect::recognise;
use super::framing::Framer;
use super::{BuiltIn, Dialect, Event, MAX_EVENT_SIZE, Meaning, failure};
use crate::{Ending, Input};

/// A message is for a log line. An error that echoes the whole request is cut to this.
const MAX_MESSAGE: usize = 4096;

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
    framer: Framer,
    dialect: Box<dyn Dialect>,
    built_in: Option<BuiltIn>,
    tally: Tally,
    /// Whether the ending was inferred from a close, and not stated by a terminal event.
    pub(super) inferred: bool,
}

#[derive(Debug, Default)]
struct Tally {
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
        let framer = Framer::new(MAX_EVENT_SIZE);
        Self { framer, dialect, built_in, tally: Tally::default(), inferred: false }
    }

    /// Sets the size past which an event is skipped unread. The default is [`MAX_EVENT_SIZE`].
    #[must_use]
    pub fn max_event_size(mut self, bytes: usize) -> Self {
        self.framer.max_event = bytes;
        self
    }

    /// Reads the next piece of the body, and gives the most that it proves: [`Input::End`],
    /// [`Input::Progress`] or [`Input::Life`].
    ///
    /// An empty piece proves nothing, and neither does any after the ending.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Option<Input> {
        if bytes.is_empty() || self.tally.ending.is_some() {
            return None;
        }
        let mut proof = Input::Life;
        while let Some(event) = self.framer.next(&mut bytes) {
            self.tally.events += 1;
            self.tally.message = None;
            let Some(event) = event else { continue };
            if self.built_in == Some(BuiltIn::Auto)
                && let Some(found) = recognise(event)
            {
                (self.dialect, self.built_in) = (found.create(), Some(found));
            }
            match self.tally.record(self.dialect.read(event), event) {
                Input::Life => {}
                end @ Input::End(_) => return Some(end),
                progress => proof = progress,
            }
        }
        Some(proof)
    }

    /// Takes note that the body closed cleanly, and gives the stream's ending.
    ///
    /// Do not call this for a body that broke off with an error: that one is truncated.
    pub fn finish(&mut self) -> Ending {
        *self.tally.ending.get_or_insert_with(|| {
            self.inferred = true;
            if self.tally.message.is_some() {
                Ending::Failed
            } else if self.dialect.may_close(self.framer.is_between_events()) {
                Ending::Completed
            } else {
                Ending::Truncated
            }
        })
    }

    /// The built-in dialect in use, if any. [`BuiltIn::Auto`] gives way to the one that it finds.
    pub fn built_in(&self) -> Option<BuiltIn> {
        self.built_in
    }

    /// How the stream ended, once a terminal event or [`finish`](Self::finish) has settled it.
    pub fn ending(&self) -> Option<Ending> {
        self.tally.ending
    }

    /// The provider's message, cut to 4 KiB, if the stream failed.
    pub fn message(&self) -> Option<&str> {
        self.tally.ending.and(self.tally.message.as_deref())
    }

    /// Whether a delta has carried any of the answer: text, reasoning, a tool call or an image.
    pub fn had_content(&self) -> bool {
        self.tally.had_content
    }
}

impl Tally {
    fn record(&mut self, meaning: Meaning, event: Event<'_>) -> Input {
        let ending = match meaning {
            Meaning::Life => return Input::Life,
            Meaning::Progress => return Input::Progress,
            Meaning::Content => {
                self.had_content = true;
                return Input::Progress;
            }
            Meaning::Unknown => {
                if let Some(failed) = failure::reported(event) {
                    return self.record(failed, event);
                }
                if self.events == 1 && event.is_bare() {
                    self.message = failure::words(event.data()).map(shorten);
                }
                return Input::Life;
            }
            Meaning::Completed => Ending::Completed,
            Meaning::Failed(message) => {
                self.message = Some(shorten(message));
                Ending::Failed
            }
        };
        self.ending = Some(ending);
        Input::End(ending)
    }
}

fn shorten(mut message: String) -> String {
    let end = (0..=MAX_MESSAGE).rfind(|&at| message.is_char_boundary(at));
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
            .field("built_in", &self.built_in)
            .field("events", &self.tally.events)
            .field("had_content", &self.tally.had_content)
            .field("ending", &self.tally.ending)
            .finish_non_exhaustive()
    }
}
