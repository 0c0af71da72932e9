//! Amazon Bedrock. `ConverseStream` has events of its own. `InvokeModelWithResponseStream` wraps
//! those of the model's maker, each in base64 in a `chunk`.

use alloc::boxed::Box;
use alloc::string::String;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Dialect, Event, Meaning, recognise, words_in};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

/// Where the text is in a chunk that is in none of our dialects: that of Nova, Titan, Llama,
/// Mistral, the older Claude, and the older Command in its two forms.
const CHUNK_TEXT: [&str; 7] = [
    "contentBlockDelta",
    "outputText",
    "generation",
    "outputs",
    "completion",
    "text",
    "generations",
];

#[derive(Default)]
pub(super) struct Bedrock {
    stopped: bool,
    had_metadata: bool,
    /// The latest chunk, decoded.
    chunk: String,
    /// The dialect of the chunks, once one has shown it.
    inner: Option<Box<dyn Dialect>>,
}

impl Dialect for Bedrock {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names = ["delta", "start", "stopReason", "bytes"];
        let Some([delta, start, reason, bytes]) = json::members(event.data(), names) else {
            return Meaning::Unknown;
        };
        match event.name() {
            "contentBlockDelta" => Meaning::of_delta(delta.has_text(), false),
            "contentBlockStart" | "contentBlockStop" => Meaning::of_delta(start.has_text(), true),
            // The usage follows the stop. To end at the stop could take it from the caller.
            "messageStop" if self.had_metadata => Meaning::Completed,
            "metadata" if self.stopped => Meaning::Completed,
            "messageStop" => Meaning::of_delta(false, !core::mem::replace(&mut self.stopped, true)),
            "metadata" => {
                self.had_metadata = true;
                Meaning::Life
            }
            "chunk" => self.read_chunk(bytes),
            name if name.ends_with("Exception") => failure::failed(event.data()),
            // `Converse` gives the message itself.
            _ if event.is_bare() && reason.has_text() => Meaning::Completed,
            _ => Meaning::Unknown,
        }
    }

    fn may_close(&self, between_events: bool) -> bool {
        between_events
            && (self.stopped || self.inner.as_ref().is_some_and(|inner| inner.may_close(true)))
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        match (event.name(), &self.inner) {
            ("chunk", Some(inner)) => inner.content_text(Event::new("", &self.chunk), take),
            ("chunk", None) => words_in(Event::new("", &self.chunk), CHUNK_TEXT, take),
            _ => words_in(event, ["delta", "start"], take),
        }
    }
}

impl Bedrock {
    fn read_chunk(&mut self, bytes: Raw<'_>) -> Meaning {
        let decoded = BASE64_STANDARD.decode(&*bytes.text()).unwrap_or_default();
        self.chunk = String::from_utf8(decoded).unwrap_or_default();
        let event = Event::new("", &self.chunk);
        if self.inner.is_none() {
            self.inner = recognise(event).map(|dialect| dialect.create());
        }
        let meaning = match &mut self.inner {
            Some(inner) => inner.read(event),
            None => {
                let text = json::members_or_none(event.data(), CHUNK_TEXT);
                Meaning::of_delta(text.into_iter().any(Raw::has_text), false)
            }
        };
        let meaning = match meaning {
            Meaning::Unknown => failure::reported(event).unwrap_or(Meaning::Life),
            known => known,
        };
        // Bedrock adds its metrics to the last chunk, whichever model it is from.
        let [metrics] = json::members_or_none(event.data(), ["amazon-bedrock-invocationMetrics"]);
        match meaning {
            Meaning::Failed(_) => meaning,
            _ if metrics.is_present() => Meaning::Completed,
            _ => meaning,
        }
    }
}
