//! Scenes in the dialects that are not OpenAI's, for a virtual clock.

use unwedge_driver::stream::BuiltIn;
use unwedge_driver::stream::StreamEnding::{Completed, Failed, Truncated};

use super::scenes::{BUSY_LIMIT, Scene};

/// For each dialect, named and under `auto`, an answer that outlasts the busy limit and then
/// completes, fails or is cut.
pub fn dialect_scenes() -> Vec<Scene> {
    let sse = |events: [&str; 3]| events.map(|data| format!("data: {data}\n\n").into_bytes());
    let event = |name, payload| message(&[(":event-type", name)], payload);
    let dialects = [
        (
            BuiltIn::Cohere,
            sse([
                r#"{"type":"content-delta","delta":{"message":{"content":{"text":"Hi"}}}}"#,
                r#"{"type":"message-end","delta":{"finish_reason":"COMPLETE"}}"#,
                r#"{"type":"message-end","delta":{"finish_reason":"ERROR","error":"overloaded"}}"#,
            ]),
        ),
        (
            BuiltIn::GeminiInteractions,
            sse([
                r#"{"event_type":"step.delta","delta":{"text":"Hi"}}"#,
                r#"{"event_type":"interaction.completed","interaction":{"status":"completed"}}"#,
                r#"{"event_type":"error","error":{"message":"overloaded"}}"#,
            ]),
        ),
        (
            BuiltIn::Cloudflare,
            sse([r#"{"response":"Hi"}"#, "[DONE]", r#"{"errors":[{"message":"overloaded"}]}"#]),
        ),
        (
            BuiltIn::Bedrock,
            [
                event("contentBlockDelta", r#"{"delta":{"text":"Hi"}}"#),
                event("messageStop", "{}"),
                message(&[(":message-type", "exception")], r#"{"message":"overloaded"}"#),
            ],
        ),
    ];
    let (mut scenes, long) = (Vec::new(), 2 * BUSY_LIMIT);
    for (named, [delta, end, failure]) in dialects {
        for (last, ending) in [(&*end, Completed), (&failure, Failed), (&end[..9], Truncated)] {
            let scene = Scene::new(named.as_str()).repeat(long, &delta).send(long, last).close();
            let scene = scene.ends(ending, long);
            scenes.extend([named, BuiltIn::Auto].map(|dialect| Scene { dialect, ..scene.clone() }));
        }
    }
    scenes
}

/// A message in Amazon's event stream encoding.
fn message(headers: &[(&str, &str)], payload: &str) -> Vec<u8> {
    let mut body = Vec::new();
    for (name, value) in headers.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())) {
        body.extend([&[name.len() as u8], name, &[7, 0, value.len() as u8], value].concat());
    }
    let lengths = [16 + body.len() + payload.len(), body.len()];
    let mut message = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message.extend(body.into_iter().chain(payload.bytes()));
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message
}
