//! Gemini's Interactions API.

use unwedge_core::Ending::{Completed, Failed, Truncated};
use unwedge_core::Input::{Life, Progress};
use unwedge_core::stream::BuiltIn::{Auto, GeminiInteractions as Interactions};

use crate::endings::assert_ends;
use crate::progress::assert_proofs;
use crate::reading::{at_every_split, body};

#[test]
fn steps_are_progress_and_a_status_is_life() {
    assert_proofs(
        Interactions,
        &[
            (r#"{"event_type":"interaction.status_update","status":"in_progress"}"#, Life),
            (r#"{"event_type":"step.start","step":{"type":"thought"}}"#, Progress),
            (r#"{"event_type":"step.delta","delta":{"type":"text","text":""}}"#, Life),
            (r#"{"event_type":"step.delta","delta":{"arguments":"{"}}"#, Progress),
            (r#"{"event_type":"content.delta","delta":{"text":"Hi"}}"#, Progress),
            (r#"{"event_type":"step.stop"}"#, Progress),
        ],
    );
}

#[test]
fn the_status_decides_and_done_does_not() {
    for (status, ending) in [
        ("completed", Completed),
        ("requires_action", Completed),
        ("incomplete", Completed),
        ("failed", Failed),
        ("cancelled", Truncated),
        ("in_progress", Truncated),
    ] {
        let status = format!(r#""status":"{status}""#);
        let last =
            format!(r#"{{"event_type":"interaction.completed","interaction":{{{status}}}}}"#);
        let update = format!(r#"{{"event_type":"interaction.status_update",{status}}}"#);
        for events in [&[&*last][..], &[&last, "[DONE]"], &[&update, "[DONE]"]] {
            assert_ends(Interactions, &body(Interactions, events), ending);
        }
    }
}

#[test]
fn an_error_event_keeps_its_words() {
    let events = [
        r#"{"event_type":"interaction.created","interaction":{"status":"in_progress"}}"#,
        r#"{"event_type":"error","error":{"message":"busy"}}"#,
    ];
    assert_eq!(at_every_split(Auto, body(Interactions, &events)).message.unwrap(), "busy");
}
