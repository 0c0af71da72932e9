//! Which events are progress, and which only life.

use unwedge_core::Input::{self, Life, Progress};
use unwedge_core::stream::BuiltIn::{self, *};
use unwedge_core::stream::Judge;

use crate::reading::{DELTAS, at_every_split, body};

/// Feeds `events` after one delta, in the dialect and in `auto`, and checks what each proves.
#[track_caller]
pub fn assert_proofs(dialect: BuiltIn, events: &[(&str, Input)]) {
    let (_, delta) = DELTAS.into_iter().find(|(d, _)| *d == dialect).unwrap();
    for mut judge in [Judge::new(dialect), Judge::new(Auto)] {
        for (event, proof) in [(delta, Progress)].iter().chain(events) {
            assert_eq!(judge.feed(body(dialect, &[event]).as_bytes()), Some(*proof), "{event}");
        }
    }
}

#[test]
fn keep_alives_and_empty_deltas_are_only_life() {
    let empty: [(BuiltIn, &[&str]); 5] = [
        (
            OpenAiChat,
            &[
                r#"{"choices":[{"delta":{"role":"assistant","content":""}}],"error":null}"#,
                r#"{"choices":[{"delta":{"content":null,"tool_calls":[]},"finish_reason":""}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"id":"c","type":"function","function":{"arguments":""}}]}}]}"#,
                r#"{"choices":[],"usage":null,"obfuscation":"abc"}"#,
            ],
        ),
        (
            OpenAiResponses,
            &[
                r#"{"type":"keepalive","sequence_number":4}"#,
                r#"{"type":"response.in_progress","response":{"status":"in_progress"}}"#,
                r#"{"type":"response.output_text.delta","delta":""}"#,
                r#"{"type":"response.web_search_call.completed"}"#,
                r#"{"type":"response.mcp_call.failed","error":"no such tool"}"#,
            ],
        ),
        (
            Anthropic,
            &[
                r#"{"type": "ping"}"#,
                r#"{"type":"message_start","message":{"id":"m"}}"#,
                r#"{"type":"content_block_delta","delta":{"type" : "text_delta", "text" : ""}}"#,
                r#"{"type":"something_new","delta":{"text":"Hi"}}"#,
            ],
        ),
        (
            Ollama,
            &[
                r#"{"model":"m","message":{"role":"assistant","content":""},"done":false}"#,
                r#"{"model":"m","response":"","done":false}"#,
            ],
        ),
        (Gemini, &[r#"{"candidates":[{"content":{"role":"model","parts":[{"text":""}]}}]}"#]),
    ];
    for (dialect, events) in empty {
        assert_proofs(dialect, &events.iter().map(|&event| (event, Life)).collect::<Vec<_>>());
    }
    for &dialect in BuiltIn::ALL {
        let keep_alives = ": hello\n\n\nevent: ping\ndata: {}\n\ndata:\n\n";
        assert!(!at_every_split(dialect, keep_alives).progressed, "{dialect}");
    }
}

#[test]
fn tool_arguments_and_reasoning_are_progress_at_any_split() {
    let fragments = [
        (OpenAiChat, r#"{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"\""}}]}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{"function_call":{"arguments":"{"}}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{"content":null,"reasoning_content":"é"}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{"reasoning":" "}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{"reasoning_details":[{"type":"t","data":"x"}]}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{"refusal":"No"}}]}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{}},{"index":1,"delta":{"content":"\ud83d"}}]}"#),
        (OpenAiChat, r#"{"choices":[{"text":"Hi"}]}"#),
        (OpenAiResponses, r#"{"type":"response.function_call_arguments.delta","delta":"{"}"#),
        (OpenAiResponses, r#"{"type":"response.reasoning_summary_text.delta","delta":"a"}"#),
        (OpenAiResponses, r#"{"type":"response.image_generation_call.partial_image"}"#),
        (Anthropic, r#"{"type":"content_block_delta","delta":{"partial_json":"{\"a"}}"#),
        (Anthropic, r#"{"type":"content_block_delta","delta":{"thinking":"so"}}"#),
        (Ollama, r#"{"message":{"content":"","thinking":"so"},"done":false}"#),
        (Ollama, r#"{"response":"","thinking":"so","done":false}"#),
        (Ollama, r#"{"message":{"tool_calls":[{"function":{"name":"f"}}]},"done":false}"#),
        (Gemini, r#"{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f"}}]}}]}"#),
        (Gemini, r#"{"candidates":[{"content":{"parts":[{"text":"so","thought":true}]}}]}"#),
    ];
    for (dialect, fragment) in fragments {
        for reader in [dialect, Auto] {
            let reading = at_every_split(reader, body(dialect, &[fragment]));
            assert!(reading.progressed && reading.had_content, "{reader}: {fragment}");
        }
    }
}

#[test]
fn a_count_is_progress_only_while_it_grows() {
    let counts = [
        (OpenAiChat, r#"{"choices":[],"usage":{"completion_tokens":#}}"#),
        (OpenAiChat, r#"{"choices":[{"delta":{}}],"prompt_progress":{"processed":#}}"#),
        (Anthropic, r#"{"type":"message_delta","delta":{},"usage":{"output_tokens":#}}"#),
        (Gemini, r#"{"usageMetadata":{"totalTokenCount":#}}"#),
    ];
    for (dialect, event) in counts {
        let [five, six] = ["5", "6"].map(|count| event.replace('#', count));
        assert_proofs(
            dialect,
            &[(&five, Progress), (&five, Life), (&six, Progress), (&five, Life), (&six, Life)],
        );
    }
}

#[test]
fn a_finish_reason_is_progress_once() {
    let finishes = [
        (OpenAiChat, r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#),
        (Anthropic, r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"}}"#),
        (Gemini, r#"{"candidates":[{"finishReason":"STOP"}]}"#),
    ];
    for (dialect, event) in finishes {
        assert_proofs(dialect, &[(event, Progress), (event, Life)]);
    }
}

#[test]
fn items_and_blocks_are_progress_without_being_content() {
    let events = [
        (OpenAiResponses, r#"{"type":"response.output_item.added","item":{}}"#),
        (OpenAiResponses, r#"{"type":"response.output_item.done","item":{}}"#),
        (Anthropic, r#"{"type":"content_block_start","content_block":{"type":"text","text":""}}"#),
        (Anthropic, r#"{"type":"content_block_stop"}"#),
    ];
    for (dialect, event) in events {
        let reading = at_every_split(dialect, body(dialect, &[event]));
        assert!(reading.progressed && !reading.had_content, "{event}");
    }
}

#[test]
fn an_empty_piece_proves_nothing() {
    assert_eq!(Judge::new(Auto).feed(b""), None);
}
