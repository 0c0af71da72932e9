//! Gemini's `streamGenerateContent`.

use super::choices::Choices;
use super::{Dialect, Event, Meaning, Peak};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

#[derive(Debug, Default)]
pub(super) struct Gemini {
    candidates: Choices,
    usage: Peak,
}

impl Dialect for Gemini {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names = ["candidates", "promptFeedback", "usageMetadata", "error"];
        let Some([candidates, feedback, usage, error]) = json::members(event.data(), names) else {
            return Meaning::Unknown;
        };
        let [blocked] = feedback.members(["blockReason"]);
        if error.is_set() {
            return failure::of(error);
        } else if is_reason(blocked) {
            return Meaning::Failed(alloc::format!("the prompt was blocked: {}", blocked.text()));
        }
        let mut news = Choices::default();
        for candidate in candidates.items() {
            let [index, content, reason] = candidate.members(["index", "content", "finishReason"]);
            let finished = is_reason(reason) && !(reason.text() == "STOP" && runs_code(content));
            news.note(index.count(), content.has_text(), finished);
        }
        let tokens = usage.members(["totalTokenCount"])[0].count();
        let advanced = self.candidates.absorb(news) | self.usage.grows_to(tokens);
        Meaning::of_delta(news.has_content(), advanced)
    }

    fn may_close(&self, between_events: bool) -> bool {
        // Some models give a finish reason in every event, so a cut event may be more answer.
        between_events && self.candidates.all_finished()
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        let [candidates] = json::members_or_none(event.data(), ["candidates"]);
        for candidate in candidates.items() {
            candidate.members(["content"])[0].words(take);
        }
    }
}

/// Whether `content` ends in code for the server to run, or in its result. The model stops for
/// that, and then goes on.
fn runs_code(content: Raw<'_>) -> bool {
    let last = content.members(["parts"])[0].items().filter(|part| part.has_text()).last();
    let code = last.map(|part| part.members(["executableCode", "codeExecutionResult"]));
    code.into_iter().flatten().any(Raw::is_present)
}

/// Google's enums have a zero value that means no reason at all.
fn is_reason(reason: Raw<'_>) -> bool {
    reason.is_set() && !reason.text().ends_with("_UNSPECIFIED")
}
