//! OpenAI chat completions, and the servers that imitate them.

use serde::Deserialize;

use super::choices::Choices;
use super::{Dialect, Event, Meaning, Peak};
use crate::stream::failure;
use crate::stream::json::{self, Fold, Folded, Raw};

#[derive(Debug, Default)]
pub(super) struct OpenAiChat {
    choices: Choices,
    usage: Peak,
    prompt: Peak,
}

impl Dialect for OpenAiChat {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        if event.is_done() {
            return Meaning::Completed;
        }
        let Some(chunk) = json::object::<Chunk<'_>>(event.data()) else {
            return Meaning::Unknown;
        };
        if chunk.error.is_set() {
            return Meaning::Failed(failure::message(chunk.error));
        }
        if chunk.object.text() == "error" || event.name() == "error" {
            return Meaning::Unknown;
        }
        let Folded(news) = chunk.choices.unwrap_or_default();
        if let Some(message) = news.failure {
            return Meaning::Failed(message);
        }
        let advanced = self.choices.absorb(news.choices)
            | self.usage.grows_to(chunk.usage.map_or(0, |usage| usage.tokens()))
            | self.prompt.grows_to(chunk.prompt_progress.map_or(0, |p| p.processed.count()));
        match Meaning::of_delta(news.choices.has_content(), advanced) {
            Meaning::Life if !news.any => Meaning::Unknown,
            meaning => meaning,
        }
    }

    fn may_close(&self, _between_events: bool) -> bool {
        self.choices.all_finished()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    choices: Option<Folded<News>>,
    usage: Option<Usage<'a>>,
    /// llama.cpp's count of the prompt that it has read.
    prompt_progress: Option<PromptProgress<'a>>,
    error: Raw<'a>,
    object: Raw<'a>,
}

#[derive(Default)]
struct News {
    any: bool,
    choices: Choices,
    failure: Option<alloc::string::String>,
}

impl<'de> Fold<'de> for News {
    type Item = Choice<'de>;

    fn add(&mut self, choice: Choice<'de>) {
        let reason = choice.finish_reason.text();
        if choice.error.is_set() {
            self.failure = Some(failure::message(choice.error));
        } else if matches!(&*reason, "error" | "abort") {
            self.failure = Some(alloc::format!("the finish reason is `{reason}`"));
        }
        let content =
            choice.text.has_text() || choice.delta.as_ref().is_some_and(Delta::has_content);
        self.choices.note(choice.index.count(), content, !reason.is_empty());
        self.any = true;
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    index: Raw<'a>,
    delta: Option<Delta<'a>>,
    /// Where the older `/v1/completions` puts its text.
    text: Raw<'a>,
    finish_reason: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: Raw<'a>,
    refusal: Raw<'a>,
    reasoning: Raw<'a>,
    reasoning_content: Raw<'a>,
    reasoning_details: Raw<'a>,
    tool_calls: Raw<'a>,
    function_call: Raw<'a>,
    audio: Raw<'a>,
    images: Raw<'a>,
}

impl Delta<'_> {
    fn has_content(&self) -> bool {
        let members = [
            self.content,
            self.refusal,
            self.reasoning,
            self.reasoning_content,
            self.reasoning_details,
            self.tool_calls,
            self.function_call,
            self.audio,
            self.images,
        ];
        members.into_iter().any(Raw::has_text)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Usage<'a> {
    prompt_tokens: Raw<'a>,
    completion_tokens: Raw<'a>,
    total_tokens: Raw<'a>,
}

impl Usage<'_> {
    fn tokens(&self) -> u64 {
        let sum = self.prompt_tokens.count().saturating_add(self.completion_tokens.count());
        sum.max(self.total_tokens.count())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PromptProgress<'a> {
    processed: Raw<'a>,
}
