//! Ollama's own API, which sends one JSON object a line.

use serde::Deserialize;

use super::{Dialect, Event, Meaning};
use crate::stream::json::{self, Raw};

#[derive(Debug)]
pub(super) struct Ollama;

impl Dialect for Ollama {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        match json::object::<Line<'_>>(event.data()) {
            Some(line) if line.done.is_true() && !line.error.is_set() => Meaning::Completed,
            Some(line) if !line.error.is_set() && !line.is_complaint() => {
                let members = [line.response, line.thinking, line.message, line.tool_calls];
                Meaning::of_delta(members.into_iter().any(Raw::has_text), false)
            }
            _ => Meaning::Unknown,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    response: Raw<'a>,
    thinking: Raw<'a>,
    message: Raw<'a>,
    tool_calls: Raw<'a>,
    done: Raw<'a>,
    error: Raw<'a>,
}

impl Line<'_> {
    /// Ollama's `message` is an object. A gateway's refusal has a string there, or nothing of ours.
    fn is_complaint(&self) -> bool {
        !(self.done.is_present()
            || self.response.is_present()
            || self.message.json().starts_with('{'))
    }
}
