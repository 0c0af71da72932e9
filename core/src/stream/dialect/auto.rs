//! Picks a provider's dialect from the first event that only that provider would send.
//!
//! It never falls back on generic events, which would call any clean close a whole answer.

use super::{BuiltIn, Dialect, Event, Meaning};
use crate::stream::json::{self, Raw};

/// Stands in until [`recognise`] has found the dialect.
pub(super) struct Undecided;

impl Dialect for Undecided {
    fn read(&mut self, _: Event<'_>) -> Meaning {
        Meaning::Unknown
    }
}

pub(in crate::stream) fn recognise(event: Event<'_>) -> Option<BuiltIn> {
    if event.is_done() {
        return Some(BuiltIn::OpenAiChat);
    }
    let names =
        ["type", "object", "choices", "done", "candidates", "promptFeedback", "usageMetadata"];
    let [kind, object, choices, done, gemini @ ..] = json::members(event.data(), names)?;
    let kind = event.kind(kind);
    let anthropic = ["message_start", "message_delta", "message_stop", "content_block_"];
    if choices.is_present() {
        Some(BuiltIn::OpenAiChat)
    } else if kind.starts_with("response.") || object.text() == "response" {
        Some(BuiltIn::OpenAiResponses)
    } else if anthropic.iter().any(|name| kind.starts_with(name))
        || event.is_bare() && kind == "message"
    {
        Some(BuiltIn::Anthropic)
    } else if gemini.into_iter().any(Raw::is_present) {
        Some(BuiltIn::Gemini)
    } else {
        (event.is_bare() && done.is_present()).then_some(BuiltIn::Ollama)
    }
}
