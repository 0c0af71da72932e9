//! Picks a provider's dialect from the first event that only that provider would send.
//!
//! It never falls back on generic events, which would call any clean close a whole answer.

use serde::Deserialize;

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
    let marks: Marks<'_> = json::object(event.data())?;
    let declared = marks.r#type.text();
    let kind = event.kind(&declared);
    let anthropic = ["message_start", "message_delta", "message_stop", "content_block_"];
    if marks.choices.is_present() {
        Some(BuiltIn::OpenAiChat)
    } else if kind.starts_with("response.") || marks.object.text() == "response" {
        Some(BuiltIn::OpenAiResponses)
    } else if anthropic.iter().any(|name| kind.starts_with(name))
        || event.is_bare() && kind == "message"
    {
        Some(BuiltIn::Anthropic)
    } else if [marks.candidates, marks.prompt_feedback, marks.usage_metadata]
        .into_iter()
        .any(Raw::is_present)
    {
        Some(BuiltIn::Gemini)
    } else {
        (event.is_bare() && marks.done.is_present()).then_some(BuiltIn::Ollama)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Marks<'a> {
    r#type: Raw<'a>,
    object: Raw<'a>,
    choices: Raw<'a>,
    candidates: Raw<'a>,
    prompt_feedback: Raw<'a>,
    usage_metadata: Raw<'a>,
    done: Raw<'a>,
}
