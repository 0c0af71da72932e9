//! OpenAI chat completions, and the servers that imitate them.

use super::choices::Choices;
use super::{Dialect, Event, Meaning, Peak};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

/// The members of a delta that carry some of the answer.
const CONTENT: [&str; 9] = [
    "content",
    "refusal",
    "tool_calls",
    "function_call",
    "audio",
    "images",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
];
/// Where those that carry reasoning begin.
const REASONING: usize = 6;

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
    /// Whether the latest content was reasoning.
    reasoning: bool,
    /// Whether the latest finish reason was a `stop` that came straight after reasoning. Some
    /// servers send one there, and then the answer.
    stopped_early: bool,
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
            }
            let member = delta.members(CONTENT).iter().position(|member| member.has_text());
            let content = member.is_some() || text.has_text();
            if content {
                self.reasoning = member.is_some_and(|member| member >= REASONING);
            }
            if !reason.is_empty() {
                if GAVE_UP.contains(&&*reason) {
                    return failure::finish_reason(&reason);
                }
                self.stopped_early =
                    self.reasoning && reason == "stop" && !met_stop_sequence(choice, content);
            }
            news.note(index.count(), content, !reason.is_empty());
        }
        let advanced = self.choices.absorb(news)
            | (usage.is_present() && self.usage.grows_to(tokens(usage)))
            | (prompt.is_present()
                && self.prompt.grows_to(prompt.members(["processed"])[0].count()));
        Meaning::of_delta(news.has_content(), advanced)
    }

    fn may_close(&self, between_events: bool) -> bool {
        // Some servers go on after a finish reason, so a cut event may be more answer.
        between_events && self.choices.all_finished() && !self.stopped_early
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        let [choices] = json::members_or_none(event.data(), ["choices"]);
        for choice in choices.items() {
            let [delta, text] = choice.members(["delta", "text"]);
            // Only the first, because gateways send the same words under two names.
            let mut members = delta.members(CONTENT).into_iter().chain([text]);
            if let Some(content) = members.find(|member| member.has_text()) {
                content.words(take);
            }
        }
    }
}

/// Whether a `stop` is that of a stop sequence, which really does end an answer in mid-reasoning.
///
/// The text before the sequence comes in the same event. When it is a token that stopped the
/// model, vLLM gives that token's number.
fn met_stop_sequence(choice: Raw<'_>, has_content: bool) -> bool {
    has_content && choice.members(["stop_reason"])[0].count() == 0
}

fn tokens(usage: Raw<'_>) -> u64 {
    let [prompt, completion, total] =
        usage.members(["prompt_tokens", "completion_tokens", "total_tokens"]).map(Raw::count);
    prompt.saturating_add(completion).max(total)
}
