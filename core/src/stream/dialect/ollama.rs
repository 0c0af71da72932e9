//! Ollama's own API, which sends one JSON object a line.

use super::{Dialect, Event, Meaning, words_in};
use crate::stream::json::{self, Raw};

#[derive(Debug)]
pub(super) struct Ollama;

impl Dialect for Ollama {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names =
            ["error", "done", "done_reason", "message", "response", "thinking", "tool_calls"];
        match json::members(event.data(), names) {
            Some([error, ..]) if error.is_set() => Meaning::Unknown,
            Some([_, done, ..]) if done.json() == "true" => Meaning::Completed,
            Some([_, done, reason, ..]) if !done.is_present() && reason.has_text() => {
                Meaning::Completed
            }
            Some([_, _, _, message, generated @ ..]) => {
                let chat = message.members(["content", "thinking", "tool_calls"]);
                let content = chat.into_iter().chain(generated).any(Raw::has_text);
                if content { Meaning::Content } else { Meaning::Unknown }
            }
            None => Meaning::Unknown,
        }
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        words_in(event, ["message", "response", "thinking", "tool_calls"], take);
    }
}
