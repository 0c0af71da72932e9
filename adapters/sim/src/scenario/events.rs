//! What a streaming peer writes, in each dialect that seeds draw.

use unwedge_core::stream::BuiltIn;

use crate::entropy::Entropy;

pub(super) const DIALECTS: [BuiltIn; 4] =
    [BuiltIn::Sse, BuiltIn::OpenAiChat, BuiltIn::Anthropic, BuiltIn::Auto];

pub(super) const KEEP_ALIVE: &str = ": keep-alive\n\n";

pub(super) fn content(dialect: BuiltIn) -> String {
    event(match dialect {
        BuiltIn::Anthropic => {
            r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hi"}}"#
        }
        _ => r#"{"choices":[{"delta":{"content":"Hi"}}]}"#,
    })
}

/// An event that ends the stream, well or badly. Plain server-sent events have none.
pub(super) fn last(entropy: &mut Entropy<'_>, dialect: BuiltIn) -> String {
    event(match dialect {
        _ if entropy.percent(25) => r#"{"type":"error","error":{"message":"overloaded"}}"#,
        BuiltIn::Anthropic => r#"{"type":"message_stop"}"#,
        _ => "[DONE]",
    })
}

fn event(data: &str) -> String {
    format!("data: {data}\n\n")
}
