//! OpenAI's Responses API.

use super::{Dialect, Event, Meaning};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

#[derive(Debug)]
pub(super) struct OpenAiResponses;

impl Dialect for OpenAiResponses {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names = ["type", "delta", "response", "object", "status", "error"];
        let Some([kind, delta, response, object, status, error]) =
            json::members(event.data(), names)
        else {
            return Meaning::Unknown;
        };
        // A request that did not ask for a stream gets the response itself.
        if event.is_bare() && object.text() == "response" {
            return ending(&status.text(), error);
        }
        let kind = event.kind(kind);
        let Some(kind) = kind.strip_prefix("response.") else { return Meaning::Unknown };
        match kind.rsplit_once('.') {
            Some((_, "delta")) if delta.has_text() => Meaning::Content,
            Some((_, "partial_image")) => Meaning::Content,
            Some((_, "added" | "done")) => Meaning::Progress,
            // A tool call also ends in `.completed` or `.failed`, and the response goes on.
            Some(_) => Meaning::Life,
            None if error.is_set() => failure::of(error),
            None if kind == "error" => failure::failed(event.data()),
            None => {
                let [status, error] = response.members(["status", "error"]);
                match (kind, &*status.text()) {
                    // Some gateways give every ending one name, and tell them apart by the status.
                    ("done", status) | ("completed", status @ "failed") => ending(status, error),
                    _ => ending(kind, error),
                }
            }
        }
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        let [kind, delta] = json::members_or_none(event.data(), ["type", "delta"]);
        // Silence is one sample repeated.
        if !event.kind(kind).ends_with("audio.delta") {
            delta.words(take);
        }
    }
}

fn ending(status: &str, error: Raw<'_>) -> Meaning {
    match status {
        // Incomplete means that a limit of the request was reached, as `length` does in chat.
        "completed" | "incomplete" => Meaning::Completed,
        "failed" if error.is_set() => failure::of(error),
        "failed" => Meaning::Failed("the response failed".into()),
        _ => Meaning::Life,
    }
}
