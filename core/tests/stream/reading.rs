//! Feeds a body to a judge, split in every way.

use unwedge_core::stream::{BuiltIn, Judge};
use unwedge_core::{Ending, Input};

#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub ending: Ending,
    pub message: Option<String>,
    pub had_content: bool,
    /// Whether an event ended it, without waiting for the close.
    pub terminal: bool,
    pub progressed: bool,
}

pub fn read<'a>(mut judge: Judge, pieces: impl IntoIterator<Item = &'a [u8]>) -> Reading {
    let proofs: Vec<_> = pieces.into_iter().filter_map(|piece| judge.feed(piece)).collect();
    let terminal = judge.ending().is_some();
    Reading {
        ending: judge.finish(),
        message: judge.message().map(String::from),
        had_content: judge.had_content(),
        terminal,
        progressed: terminal || proofs.contains(&Input::Progress),
    }
}

/// Reads `body` whole, byte by byte, and in two pieces at every point. All must agree.
#[track_caller]
pub fn at_every_split(dialect: BuiltIn, body: impl AsRef<[u8]>) -> Reading {
    let body = body.as_ref();
    let whole = read(dialect.into(), [body]);
    assert_eq!(read(dialect.into(), body.chunks(1)), whole, "byte by byte");
    for at in 0..body.len() {
        let pieces = [&body[..at], &body[at..]];
        assert_eq!(read(dialect.into(), pieces), whole, "split at {at}");
    }
    whole
}

/// Each JSON text as the dialect would frame it.
pub fn body(dialect: BuiltIn, events: &[&str]) -> String {
    let frame = |event: &&str| match dialect {
        BuiltIn::Ollama => format!("{event}\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

/// One delta with text in each provider's dialect.
pub const DELTAS: [(BuiltIn, &str); 8] = [
    (BuiltIn::OpenAiChat, r#"{"choices":[{"delta":{"content":"Hi"}}]}"#),
    (BuiltIn::OpenAiResponses, r#"{"type":"response.output_text.delta","delta":"Hi"}"#),
    (BuiltIn::Anthropic, r#"{"type":"content_block_delta","delta":{"text":"Hi"}}"#),
    (BuiltIn::Ollama, r#"{"message":{"role":"assistant","content":"Hi"},"done":false}"#),
    (BuiltIn::Gemini, r#"{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}"#),
    (BuiltIn::Cohere, r#"{"type":"content-delta","delta":{"message":{"content":{"text":"Hi"}}}}"#),
    (BuiltIn::GeminiInteractions, r#"{"event_type":"step.delta","delta":{"text":"Hi"}}"#),
    (BuiltIn::Cloudflare, r#"{"response":"Hi","p":"abc"}"#),
];
