//! Cloudflare Workers AI. Its newer models send OpenAI's `choices` on the same route.

use super::openai_chat::OpenAiChat;
use super::{Dialect, Event, Meaning, words_in};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

#[derive(Debug, Default)]
pub(super) struct Cloudflare {
    /// It also reads `[DONE]`, usage and an `error` member, which both kinds of model send alike.
    chat: OpenAiChat,
}

impl Dialect for Cloudflare {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names = ["response", "tool_calls", "success", "errors"];
        let [response, calls, success, errors] = json::members_or_none(event.data(), names);
        if errors.is_set()
            && let Some(failed) = failure::reported(event)
        {
            return failed;
        }
        match (self.chat.read(event), success.json()) {
            (failed @ Meaning::Failed(_), _) => failed,
            (_, "false") => failure::failed(event.data()),
            // A request that did not ask for a stream gets the result in an envelope.
            (_, "true") if event.is_bare() => Meaning::Completed,
            _ if is_token(response) || calls.has_text() => Meaning::Content,
            (meaning, _) => meaning,
        }
    }

    fn may_close(&self, between_events: bool) -> bool {
        self.chat.may_close(between_events)
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        if json::members_or_none(event.data(), ["choices"])[0].has_text() {
            self.chat.content_text(event, take);
        } else {
            words_in(event, ["response", "tool_calls"], take);
        }
    }
}

/// A token that is valid JSON by itself, such as `0` or `true`, is sent without quotes.
fn is_token(response: Raw<'_>) -> bool {
    !matches!(response.json(), "" | "\"\"")
}
