//! Gemini's `streamGenerateContent`.

use serde::Deserialize;

use super::choices::Choices;
use super::{Dialect, Event, Meaning, Peak};
use crate::stream::json::{self, Fold, Folded, Raw};

#[derive(Debug, Default)]
pub(super) struct Gemini {
    candidates: Choices,
    usage: Peak,
}

impl Dialect for Gemini {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let chunk = json::object::<Chunk<'_>>(event.data());
        let Some(chunk) = chunk.filter(|chunk| !chunk.error.is_set()) else {
            return Meaning::Unknown;
        };
        if let Some(feedback) = chunk.prompt_feedback.filter(|f| is_reason(f.block_reason)) {
            let reason = feedback.block_reason.text();
            return Meaning::Failed(alloc::format!("the prompt was blocked: {reason}"));
        }
        let tokens = chunk.usage_metadata.map_or(0, |usage| usage.total_token_count.count());
        let Folded(Candidates(news)) = chunk.candidates.unwrap_or_default();
        let advanced = self.candidates.absorb(news) | self.usage.grows_to(tokens);
        match Meaning::of_delta(news.has_content(), advanced) {
            Meaning::Life => Meaning::Unknown,
            meaning => meaning,
        }
    }

    fn may_close(&self, between_events: bool) -> bool {
        // Some models give a finish reason in every event, so a cut event may be more of the answer.
        between_events && self.candidates.all_finished()
    }
}

/// Google's enums have a zero value that means no reason at all.
fn is_reason(reason: Raw<'_>) -> bool {
    reason.is_set() && !reason.text().ends_with("_UNSPECIFIED")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    candidates: Option<Folded<Candidates>>,
    prompt_feedback: Option<Feedback<'a>>,
    usage_metadata: Option<Usage<'a>>,
    error: Raw<'a>,
}

#[derive(Default)]
struct Candidates(Choices);

impl<'de> Fold<'de> for Candidates {
    type Item = Candidate<'de>;

    fn add(&mut self, candidate: Candidate<'de>) {
        let (content, finished) =
            (candidate.content.has_text(), is_reason(candidate.finish_reason));
        self.0.note(candidate.index.count(), content, finished);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Candidate<'a> {
    index: Raw<'a>,
    content: Raw<'a>,
    finish_reason: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Feedback<'a> {
    block_reason: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Usage<'a> {
    total_token_count: Raw<'a>,
}
