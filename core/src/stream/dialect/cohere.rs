//! Cohere's chat. Version 2 names an event in `type`, and version 1 in `event_type`.

use super::{Dialect, Event, Meaning, words_in};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

/// The finish reasons by which Cohere gives up. Version 1's `ERROR_LIMIT` and `ERROR_TOXIC` are a
/// token limit and a content filter, which complete an answer as in every dialect.
const GAVE_UP: [&str; 3] = ["ERROR", "TIMEOUT", "USER_CANCEL"];

/// Events that carry some of the answer, unless they are empty.
const DELTAS: [&str; 5] =
    ["content-delta", "tool-plan-delta", "tool-call-delta", "text-generation", "tool-calls-chunk"];
/// Events that open a part of the answer, perhaps with some of it.
const OPENINGS: [&str; 2] = ["content-start", "tool-call-start"];
/// Other events that show work.
const STEPS: [&str; 8] = [
    "content-end",
    "tool-call-end",
    "citation-start",
    "citation-end",
    "citation-generation",
    "search-queries-generation",
    "search-results",
    "tool-calls-generation",
];
const ENDS: [&str; 4] = ["message-start", "message-end", "stream-start", "stream-end"];

pub(super) fn has_event(kind: &str) -> bool {
    [&DELTAS[..], &OPENINGS, &STEPS, &ENDS].iter().any(|kinds| kinds.contains(&kind))
}

#[derive(Debug)]
pub(super) struct Cohere;

impl Dialect for Cohere {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names =
            ["type", "event_type", "finish_reason", "error", "delta", "text", "tool_call_delta"];
        let Some([kind, old_kind, reason, error, content @ ..]) =
            json::members(event.data(), names)
        else {
            return Meaning::Unknown;
        };
        let kind = event.kind(if kind.is_present() { kind } else { old_kind });
        match &*kind {
            _ if error.is_set() => failure::of(error),
            "message-end" => {
                let [reason, error] = content[0].members(["finish_reason", "error"]);
                if error.is_set() { failure::of(error) } else { ending(reason) }
            }
            "stream-end" => ending(reason),
            // A request that did not ask for a stream gets the message itself.
            "" if event.is_bare() && reason.has_text() => ending(reason),
            kind if DELTAS.contains(&kind) || OPENINGS.contains(&kind) => {
                Meaning::of_delta(content.into_iter().any(Raw::has_text), OPENINGS.contains(&kind))
            }
            kind if STEPS.contains(&kind) => Meaning::Progress,
            _ => Meaning::Unknown,
        }
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        words_in(event, ["delta", "text", "tool_call_delta"], take);
    }
}

fn ending(reason: Raw<'_>) -> Meaning {
    let reason = reason.text();
    if GAVE_UP.contains(&&*reason) { failure::finish_reason(&reason) } else { Meaning::Completed }
}
