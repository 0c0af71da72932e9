//! OpenAI chat completions, and the servers that imitate them.

use super::choices::Choices;
use super::{Dialect, Event, Meaning, Peak};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

/// The members of a delta that carry some of the answer.
const CONTENT: [&str; 9] = [
    "content",
    "refusal",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "tool_calls",
    "function_call",
    "audio",
    "images",
];

/// The finish reasons by which a server says that it gave up in mid-answer. `abort` is vLLM's, the
/// next two are DeepSeek's, and the last is GLM's.
const GAVE_UP: [&str; 5] =
    ["error", "abort", "aborted", "insufficient_system_resource", "network_error"];

#[derive(Debug, Default)]
pub(super) struct OpenAiChat {
    choices: Choices,
    usage: Peak,
    /// llama.cpp's count of the prompt that it has read.
    prompt: Peak,
}

impl Dialect for OpenAiChat {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        if event.is_done() {
            return Meaning::Completed;
        }
        let names = ["choices", "usage", "prompt_progress", "error", "x_groq"];
        let Some([choices, usage, prompt, error, groq]) = json::members(event.data(), names) else {
            return Meaning::Unknown;
        };
        if error.is_set() {
            return failure::of(error);
        } else if groq.is_present()
            && let [error] = groq.members(["error"])
            && error.is_set()
        {
            return failure::of(error);
        }
        let mut news = Choices::default();
        for choice in choices.items() {
            // `text` is where the older `/v1/completions` puts its content.
            let [index, delta, text, reason, error] =
                choice.members(["index", "delta", "text", "finish_reason", "error"]);
            let reason = reason.text();
            if error.is_set() {
                return failure::of(error);
            } else if GAVE_UP.contains(&&*reason) {
                return Meaning::Failed(alloc::format!("the finish reason is `{reason}`"));
            }
            let content = text.has_text() || delta.members(CONTENT).into_iter().any(Raw::has_text);
            news.note(index.count(), content, !reason.is_empty());
        }
        let advanced = self.choices.absorb(news)
            | (usage.is_present() && self.usage.grows_to(tokens(usage)))
            | (prompt.is_present()
                && self.prompt.grows_to(prompt.members(["processed"])[0].count()));
        Meaning::of_delta(news.has_content(), advanced)
    }

    fn may_close(&self, _between_events: bool) -> bool {
        self.choices.all_finished()
    }
}

fn tokens(usage: Raw<'_>) -> u64 {
    let [prompt, completion, total] =
        usage.members(["prompt_tokens", "completion_tokens", "total_tokens"]).map(Raw::count);
    prompt.saturating_add(completion).max(total)
}
