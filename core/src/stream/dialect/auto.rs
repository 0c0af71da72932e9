//! Picks a provider's dialect from the first event that only that provider would send.
//!
//! It never falls back on generic events, which would call any clean close a whole answer.

use super::{BuiltIn, Dialect, Event, Meaning, cohere};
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
    let names = ["type", "event_type", "object", "choices", "candidates"];
    let [kind, event_type, object, choices, candidates] = json::members(event.data(), names)?;
    let kind = event.kind(if kind.is_present() { kind } else { event_type });
    let opens_with = |names: &[&str]| names.iter().any(|name| kind.starts_with(name));
    if choices.is_present() {
        Some(BuiltIn::OpenAiChat)
    } else if opens_with(&["response."]) || object.text() == "response" {
        Some(BuiltIn::OpenAiResponses)
    } else if opens_with(&["message_start", "message_delta", "message_stop", "content_block_"])
        || event.is_bare() && kind == "message"
    {
        Some(BuiltIn::Anthropic)
    } else if opens_with(&["interaction."])
        || event_type.is_present() && opens_with(&["step.", "content."])
        || object.text() == "interaction"
    {
        Some(BuiltIn::GeminiInteractions)
    } else if cohere::has_event(&kind) {
        Some(BuiltIn::Cohere)
    } else if candidates.is_present() || has_any(event, ["promptFeedback", "usageMetadata"]) {
        Some(BuiltIn::Gemini)
    } else if event.is_bare() {
        by_bare_members(event)
    } else {
        is_cloudflare_delta(event).then_some(BuiltIn::Cloudflare)
    }
}

fn by_bare_members(event: Event<'_>) -> Option<BuiltIn> {
    let has = |name| has_any(event, [name]);
    if has_any(event, ["done", "done_reason"])
        || has("model") && has_any(event, ["message", "response"])
    {
        Some(BuiltIn::Ollama)
    } else if has("finish_reason") && has_any(event, ["message", "generation_id"]) {
        Some(BuiltIn::Cohere)
    } else if has("success") && has("errors") {
        Some(BuiltIn::Cloudflare)
    } else {
        (has("stopReason") && has("output")).then_some(BuiltIn::Bedrock)
    }
}

/// Others use `response` too: for an envelope, or beside Ollama's `done`.
fn is_cloudflare_delta(event: Event<'_>) -> bool {
    let names = ["response", "done", "tool_calls", "p"];
    let [response, done, calls, padding] = json::members_or_none(event.data(), names);
    response.is_present() && !response.json().starts_with('{') && !done.is_present()
        || calls.is_present() && padding.is_present()
}

fn has_any<const N: usize>(event: Event<'_>, names: [&str; N]) -> bool {
    json::members_or_none(event.data(), names).into_iter().any(Raw::is_present)
}
