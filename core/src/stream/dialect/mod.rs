//! What each provider's events mean.

mod anthropic;
mod auto;
mod bedrock;
mod choices;
mod cloudflare;
mod cohere;
mod gemini;
mod gemini_interactions;
mod ollama;
mod openai_chat;
mod openai_responses;
mod sse;

use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;
use core::str::FromStr;

use super::json::{self, Raw};
pub(super) use auto::recognise;

/// The data of the event that ends an OpenAI chat stream, which many others have adopted.
const DONE: &str = "[DONE]";

/// The meaning of one provider's events. A value reads one stream, so it may keep state.
///
/// Framing is done for it. It sees each server-sent event and each bare JSON object (a line of
/// NDJSON, say), whole and in order, until it reports an ending. Comments, and events that are
/// too large or not UTF-8, count as life and never reach it.
///
/// ```
/// use unwedge_core::stream::{Dialect, Event, Judge, Meaning};
/// use unwedge_core::{Ending, Input};
///
/// struct Tokens;
///
/// impl Dialect for Tokens {
///     fn read(&mut self, event: Event<'_>) -> Meaning {
///         match event.name() {
///             "token" => Meaning::Content,
///             "end" => Meaning::Completed,
///             _ => Meaning::Unknown,
///         }
///     }
/// }
///
/// let mut judge = Judge::custom(Tokens);
/// assert_eq!(judge.feed(b"event: token\ndata: Hi\n\n"), Some(Input::Progress));
/// assert_eq!(judge.feed(b"event: end\ndata:\n\n"), Some(Input::End(Ending::Completed)));
/// ```
pub trait Dialect: Send + 'static {
    /// Says what `event` means.
    fn read(&mut self, event: Event<'_>) -> Meaning;

    /// Whether the answer is whole if the body closes now, without a terminal event.
    ///
    /// `between_events` is false if the body stops inside an event. By default it never is whole.
    fn may_close(&self, between_events: bool) -> bool {
        let _ = between_events;
        false
    }

    /// Gives `take` what the model wrote in `event`, which `read` has just called content.
    ///
    /// Only [`Judge::detect_loops`](super::Judge::detect_loops) asks. Leave out ids and counters,
    /// which would hide a loop. By default it gives all of the event's data.
    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        take(event.data());
    }
}

/// A server-sent event, or a JSON object that stands bare in the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    name: Option<&'a str>,
    data: &'a str,
}

impl<'a> Event<'a> {
    /// A server-sent event.
    pub fn new(name: &'a str, data: &'a str) -> Self {
        Self { name: Some(name), data }
    }

    /// A bare JSON object.
    pub fn bare(data: &'a str) -> Self {
        Self { name: None, data }
    }

    /// Its `event` field, or the empty string if it has none.
    pub fn name(&self) -> &'a str {
        self.name.unwrap_or("")
    }

    /// Its `data` fields joined by line feeds, or the whole of a bare object. It need not be
    /// valid JSON.
    pub fn data(&self) -> &'a str {
        self.data
    }

    /// Whether it is a bare object and not a server-sent event.
    pub fn is_bare(&self) -> bool {
        self.name.is_none()
    }

    pub(super) fn is_done(&self) -> bool {
        self.data.trim_ascii() == DONE
    }

    /// What it calls itself: the `type` in its data, or failing that its name.
    fn kind(&self, declared: Raw<'a>) -> Cow<'a, str> {
        Some(declared.text()).filter(|kind| !kind.is_empty()).unwrap_or(self.name().into())
    }
}

/// What an event says about its stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Meaning {
    /// The dialect does not know it. It is a failure if it has one of the usual shapes of an
    /// error, such as an `error` member, and otherwise life.
    Unknown,
    /// The server is there, and no more: a keep-alive or an empty delta.
    Life,
    /// Work that is not part of the answer, such as a usage count that has grown.
    Progress,
    /// Progress that is part of the answer.
    Content,
    /// The answer is whole.
    Completed,
    /// The provider gave up, with this message.
    Failed(String),
}

impl Meaning {
    fn of_delta(content: bool, advanced: bool) -> Self {
        match (content, advanced) {
            (true, _) => Self::Content,
            (false, true) => Self::Progress,
            (false, false) => Self::Unknown,
        }
    }
}

/// Gives `take` the words in these members of `event`.
fn words_in<const N: usize>(event: Event<'_>, names: [&str; N], take: &mut dyn FnMut(&str)) {
    for member in json::members_or_none(event.data(), names) {
        member.words(take);
    }
}

/// The highest value that a running count has had.
#[derive(Debug, Default)]
struct Peak(u64);

impl Peak {
    fn grows_to(&mut self, count: u64) -> bool {
        let grows = count > self.0;
        self.0 = self.0.max(count);
        grows
    }
}

/// The dialects that come with this crate. Each parses from and displays as its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BuiltIn {
    /// `auto`: whichever provider's dialect the first telling event is in. It never picks `sse`.
    #[default]
    Auto,
    /// `openai-chat`: chat completions from OpenAI, vLLM, llama.cpp, OpenRouter and their like.
    OpenAiChat,
    /// `openai-responses`: OpenAI's Responses API.
    OpenAiResponses,
    /// `anthropic`: Anthropic's Messages API.
    Anthropic,
    /// `ollama`: Ollama's own `/api/chat` and `/api/generate`.
    Ollama,
    /// `gemini`: Gemini's `streamGenerateContent`, with or without `alt=sse`.
    Gemini,
    /// `sse`: any server-sent events. It cannot tell a clean close in mid-answer from the end.
    Sse,
    /// `cohere`: Cohere's chat, in versions 1 and 2.
    Cohere,
    /// `gemini-interactions`: Gemini's Interactions API.
    GeminiInteractions,
    /// `cloudflare`: Cloudflare Workers AI's own `/ai/run`.
    Cloudflare,
    /// `bedrock`: Amazon Bedrock's `ConverseStream` and `InvokeModelWithResponseStream`.
    Bedrock,
}

impl BuiltIn {
    /// Every built-in dialect.
    pub const ALL: &'static [Self] = &[
        Self::Auto,
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Ollama,
        Self::Gemini,
        Self::Sse,
        Self::Cohere,
        Self::GeminiInteractions,
        Self::Cloudflare,
        Self::Bedrock,
    ];

    /// Its name, as `--dialect` takes it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Ollama => "ollama",
            Self::Gemini => "gemini",
            Self::Sse => "sse",
            Self::Cohere => "cohere",
            Self::GeminiInteractions => "gemini-interactions",
            Self::Cloudflare => "cloudflare",
            Self::Bedrock => "bedrock",
        }
    }

    pub(super) fn create(self) -> Box<dyn Dialect> {
        match self {
            Self::Auto => Box::new(auto::Undecided),
            Self::OpenAiChat => Box::<openai_chat::OpenAiChat>::default(),
            Self::OpenAiResponses => Box::new(openai_responses::OpenAiResponses),
            Self::Anthropic => Box::<anthropic::Anthropic>::default(),
            Self::Ollama => Box::new(ollama::Ollama),
            Self::Gemini => Box::<gemini::Gemini>::default(),
            Self::Sse => Box::<sse::Sse>::default(),
            Self::Cohere => Box::new(cohere::Cohere),
            Self::GeminiInteractions => Box::<gemini_interactions::Interactions>::default(),
            Self::Cloudflare => Box::<cloudflare::Cloudflare>::default(),
            Self::Bedrock => Box::<bedrock::Bedrock>::default(),
        }
    }
}

impl fmt::Display for BuiltIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for BuiltIn {
    type Err = UnknownDialect;

    fn from_str(name: &str) -> Result<Self, UnknownDialect> {
        let found = Self::ALL.iter().find(|dialect| dialect.as_str() == name);
        found.copied().ok_or_else(|| UnknownDialect(name.into()))
    }
}

/// A name that is not that of a built-in dialect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownDialect(String);

impl fmt::Display for UnknownDialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown dialect {:?}; expected one of", self.0)?;
        BuiltIn::ALL.iter().try_for_each(|dialect| write!(f, " `{dialect}`"))
    }
}

impl core::error::Error for UnknownDialect {}
