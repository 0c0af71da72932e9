//! Cloudflare Workers AI.

use unwedge_core::Ending::{Completed, Failed, Truncated};
use unwedge_core::Input::{Life, Progress};
use unwedge_core::stream::BuiltIn::{Auto, Cloudflare, Sse};

use crate::endings::assert_ends;
use crate::progress::assert_proofs;
use crate::reading::{at_every_split, body};

#[test]
fn a_token_of_any_type_is_progress_and_padding_is_not() {
    assert_proofs(
        Cloudflare,
        &[
            (r#"{"response":"","tool_calls":[],"p":"abc"}"#, Life),
            (r#"{"response":null}"#, Life),
            (r#"{"response":0}"#, Progress),
            (r#"{"response":false}"#, Progress),
            (r#"{"tool_calls":[{"function":{"arguments":"{"}}],"p":"a"}"#, Progress),
            (r#"{"choices":[{"delta":{"content":"Hi"}}]}"#, Progress),
            (r#"{"response":"","usage":{"total_tokens":3}}"#, Progress),
            (r#"{"response":"","usage":{"total_tokens":3}}"#, Life),
        ],
    );
}

#[test]
fn done_completes_it_unless_errors_came_first() {
    let (delta, errors) = (r#"{"response":"Hi"}"#, r#"{"errors":[{"message":"a"},"b"]}"#);
    assert_ends(Cloudflare, &body(Cloudflare, &[delta]), Truncated);
    assert_ends(Cloudflare, &body(Cloudflare, &[delta, r#"{"errors":[]}"#, "[DONE]"]), Completed);
    assert_ends(Cloudflare, &body(Cloudflare, &[errors, "[DONE]"]), Failed);
    let reading = at_every_split(Auto, body(Cloudflare, &[delta, errors, "[DONE]"]));
    assert_eq!((reading.ending, reading.message.unwrap()), (Failed, "a; b".into()));
}

#[test]
fn a_graphql_result_with_errors_is_no_failure() {
    let partial = r#"{"data":{"a":1},"errors":[{"message":"no b"}]}"#;
    assert_eq!(at_every_split(Sse, body(Sse, &[partial])).ending, Completed);
}
