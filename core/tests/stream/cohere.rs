//! Cohere's chat, in both versions.

use unwedge_core::Ending::{Completed, Failed, Truncated};
use unwedge_core::Input::{Life, Progress};
use unwedge_core::stream::BuiltIn::{Auto, Cohere};

use crate::endings::assert_ends;
use crate::progress::assert_proofs;
use crate::reading::{at_every_split, body};

#[test]
fn deltas_and_the_edges_of_parts_are_progress() {
    assert_proofs(
        Cohere,
        &[
            (r#"{"type":"message-start","id":"a","delta":{"message":{"role":"assistant"}}}"#, Life),
            (r#"{"type":"content-start","delta":{"message":{"content":{"text":""}}}}"#, Progress),
            (r#"{"type":"content-delta","delta":{"message":{"content":{"text":""}}}}"#, Life),
            (r#"{"type":"tool-plan-delta","delta":{"message":{"tool_plan":"I"}}}"#, Progress),
            (r#"{"type":"tool-call-end","index":0}"#, Progress),
            (r#"{"event_type":"text-generation","text":"Hi"}"#, Progress),
            (r#"{"event_type":"text-generation","text":""}"#, Life),
        ],
    );
}

#[test]
fn the_finish_reason_decides_whatever_follows() {
    for (reason, ending) in [
        ("COMPLETE", Completed),
        ("MAX_TOKENS", Completed),
        ("ERROR_TOXIC", Completed),
        ("ERROR", Failed),
        ("TIMEOUT", Failed),
    ] {
        let last = format!(r#"{{"type":"message-end","delta":{{"finish_reason":"{reason}"}}}}"#);
        assert_ends(Cohere, &body(Cohere, &[&last, "[DONE]"]), ending);
        let old = format!(r#"{{"event_type":"stream-end","finish_reason":"{reason}"}}"#);
        assert_ends(Cohere, &old, ending);
    }
    assert_ends(Cohere, &body(Cohere, &[r#"{"type":"content-end"}"#, "[DONE]"]), Truncated);
}

#[test]
fn a_failure_keeps_its_words() {
    let last = r#"{"type":"message-end","delta":{"finish_reason":"ERROR","error":"no answer"}}"#;
    assert_eq!(at_every_split(Auto, body(Cohere, &[last])).message.unwrap(), "no answer");
}
