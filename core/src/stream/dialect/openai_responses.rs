//! OpenAI's Responses API.

use serde::Deserialize;

use super::{Dialect, Event, Meaning};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

#[derive(Debug)]
pub(super) struct OpenAiResponses;

impl Dialect for OpenAiResponses {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let Some(body) = json::object::<Body<'_>>(event.data()) else {
            return Meaning::Unknown;
        };
        // A request that did not ask for a stream gets the response itself.
        if event.is_bare() && body.object.text() == "response" {
            return body.ending(&body.status.text()).unwrap_or(Meaning::Unknown);
        }
        let declared = body.r#type.text();
        let Some(kind) = event.kind(&declared).strip_prefix("response.") else {
            return Meaning::Unknown;
        };
        match kind.rsplit_once('.') {
            Some((_, "delta")) => Meaning::of_delta(body.delta.has_text(), false),
            Some((_, "partial_image")) => Meaning::Content,
            Some((_, "added" | "done")) => Meaning::Progress,
            // A tool call also ends in `.completed` or `.failed`, and the response goes on.
            Some(_) => Meaning::Life,
            None => {
                let response: Body<'_> = json::object(body.response.json()).unwrap_or_default();
                let source = if response.error.is_set() { response } else { body };
                source.ending(kind).unwrap_or(Meaning::Life)
            }
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    r#type: Raw<'a>,
    delta: Raw<'a>,
    response: Raw<'a>,
    object: Raw<'a>,
    status: Raw<'a>,
    error: Raw<'a>,
}

impl Body<'_> {
    fn ending(&self, status: &str) -> Option<Meaning> {
        match status {
            // Incomplete means that a limit of the request was reached, as `length` does in chat.
            "completed" | "incomplete" => Some(Meaning::Completed),
            "failed" if self.error.is_set() => Some(Meaning::Failed(failure::message(self.error))),
            "failed" => Some(Meaning::Failed("the response failed".into())),
            _ => None,
        }
    }
}
