//! Completed, failed or truncated.

use unwedge_core::Ending::{self, Completed, Failed, Truncated};
use unwedge_core::Input;
use unwedge_core::stream::BuiltIn::{self, *};
use unwedge_core::stream::Judge;

use crate::reading::{DELTAS, at_every_split, body};

#[track_caller]
pub fn assert_ends(dialect: BuiltIn, body: &str, ending: Ending) {
    for reader in [dialect, Auto] {
        assert_eq!(at_every_split(reader, body).ending, ending, "{reader}: {body}");
    }
}

#[test]
fn a_clean_close_in_mid_answer_is_truncated() {
    for (dialect, delta) in DELTAS {
        assert_ends(dialect, &body(dialect, &[delta]), Truncated);
        assert_ends(dialect, "", Truncated);
    }
}

#[test]
fn an_error_in_the_stream_fails_it_whatever_follows() {
    let errors = [
        (OpenAiChat, "data: {\"error\":{\"message\":\"b\\u0075sy\"},\"choices\":[]}\n\n"),
        (OpenAiChat, "data: {\"object\":\"error\",\"message\":\"busy\"}\n\n"),
        (OpenAiChat, "data: {\"choices\":[{\"error\":{\"message\":\"busy\"}}]}\n\n"),
        (OpenAiChat, "error: {\"code\":500,\"message\":\"busy\"}\n\n"),
        (OpenAiChat, "event: error\ndata: busy\n\n"),
        (OpenAiChat, "data: {\"choices\":[],\"x_groq\":{\"error\":\"busy\"}}\n\n"),
        (OpenAiResponses, "data: {\"type\":\"response.error\",\"error\":\"busy\"}\n\n"),
        (OpenAiResponses, "data: {\"type\":\"response.error\",\"message\":\"busy\"}\n\n"),
        (OpenAiResponses, "data: {\"type\":\"response.completed\",\"error\":\"busy\"}\n\n"),
        (OpenAiResponses, "data: {\"type\":\"error\",\"message\":\"busy\"}\n\n"),
        (
            OpenAiResponses,
            "data: {\"type\":\"response.failed\",\"response\":{\"error\":{\"message\":\"busy\"}}}\n\n",
        ),
        (
            Anthropic,
            "event: error\ndata: {\"type\":\"error\",\"error\":{\"message\":\"busy\"}}\n\n",
        ),
        (Ollama, "{\"error\":\"busy\"}\n"),
        (Ollama, "{\"error\":\"busy\",\"done\":true}\n"),
        (Gemini, "{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"busy\"\n  }\n}\n"),
    ];
    for (dialect, error) in errors {
        let (_, delta) = DELTAS.into_iter().find(|(d, _)| *d == dialect).unwrap();
        for before in [String::new(), body(dialect, &[delta])] {
            for reader in [dialect, Auto] {
                let reading = at_every_split(reader, format!("{before}{error}data: [DONE]\n\n"));
                assert_eq!(reading.ending, Failed, "{reader}: {error}");
                assert_eq!(reading.message.as_deref(), Some("busy"), "{reader}: {error}");
                assert_eq!(reading.had_content, !before.is_empty());
                assert!(reading.terminal);
            }
        }
    }
}

#[test]
fn a_terminal_event_ends_the_stream_without_a_close() {
    let terminals = [
        (OpenAiChat, "[DONE]"),
        (OpenAiResponses, r#"{"type":"response.completed","response":{"error":null}}"#),
        (OpenAiResponses, r#"{"type":"response.incomplete"}"#),
        (Anthropic, r#"{"type":"message_stop"}"#),
        (Ollama, r#"{"response":"","done":true}"#),
        (Sse, "[DONE]"),
    ];
    for (dialect, terminal) in terminals {
        let mut judge = Judge::new(dialect);
        let proof = judge.feed(body(dialect, &[terminal, r#"{"error":"late"}"#]).as_bytes());
        assert_eq!(proof, Some(Input::End(Completed)), "{terminal}");
        assert_eq!(judge.feed(b"data: more\n\n"), None);
        assert_eq!((judge.finish(), judge.message()), (Completed, None));
    }
}

#[test]
fn a_plain_json_error_body_fails_in_every_dialect() {
    let bodies = [
        r#"{"error":{"message":"no key","type":"auth"}}"#,
        r#"{"error":"no key"}"#,
        r#"{"object":"error","message":"no key"}"#,
        r#"{"detail":"no key"}"#,
        r#"{"Message":"no key"}"#,
        r#"{"success":false,"errors":[{"code":1,"message":"no key"}],"result":null}"#,
        "{\"message\":\"no key\"}\n",
        "[{\n  \"error\": {\n    \"message\": \"no key\"\n  }\n}\n]",
    ];
    for &dialect in BuiltIn::ALL {
        for body in bodies {
            let reading = at_every_split(dialect, body);
            assert_eq!(reading.ending, Failed, "{dialect}: {body}");
            assert_eq!((reading.message.as_deref(), reading.had_content), (Some("no key"), false));
        }
    }
}

#[test]
fn an_unmarked_message_is_an_error_only_as_the_whole_body() {
    let body = "{\"message\":\"queued\"}\n{\"response\":\"Hi\",\"done\":false}\n";
    assert_ends(Ollama, body, Truncated);
}

#[test]
fn a_finish_reason_and_a_close_complete_only_when_every_choice_has_one() {
    let choice = |index: u32, rest: &str| format!(r#"{{"choices":[{{"index":{index},{rest}}}]}}"#);
    let [text0, text1] = [0, 1].map(|index| choice(index, r#""delta":{"content":"a"}"#));
    let [stop0, stop1] = [0, 1].map(|index| choice(index, r#""finish_reason":"length""#));
    let usage = r#"{"choices":[],"usage":{"total_tokens":3}}"#;
    assert_ends(OpenAiChat, &body(OpenAiChat, &[&text0, &stop0, usage]), Completed);
    assert_ends(OpenAiChat, &body(OpenAiChat, &[&text0, &text1, &stop0]), Truncated);
    assert_ends(OpenAiChat, &body(OpenAiChat, &[&text0, &text1, &stop0, &stop1]), Completed);
    assert_ends(OpenAiChat, &body(OpenAiChat, &[&stop0, &text0]), Truncated);
}

#[test]
fn a_chat_body_that_is_cut_inside_an_event_is_truncated_even_after_a_finish_reason() {
    let stop = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;
    let finished = body(OpenAiChat, &[DELTAS[0].1, stop]);
    for (rest, ending) in [
        (r#"data: {"choices":[{"delta":{"content":"mo"#, Truncated),
        ("da", Truncated),
        (r#"data: {"choices":[{"delta":{"content":"more"}}]}"#, Truncated),
        ("data: {\"error\":\"busy\"}\n", Failed),
        ("data: {\"choices\":[],\"usage\":{}}\n", Completed),
        ("data: [DONE]", Completed),
        ("data: [DONE] \n", Completed),
    ] {
        assert_ends(OpenAiChat, &format!("{finished}{rest}"), ending);
    }
}

#[test]
fn a_stop_straight_after_reasoning_may_have_the_answer_still_to_come() {
    let thought = r#"{"choices":[{"delta":{"reasoning_content":"so"}}]}"#;
    for (choice, ending) in [
        (r#""delta":{},"finish_reason":"stop""#, Truncated),
        (r#""delta":{"reasoning":"."},"finish_reason":"stop","stop_reason":7"#, Truncated),
        (r#""delta":{"reasoning":"."},"finish_reason":"stop","stop_reason":"END""#, Completed),
        (r#""delta":{},"finish_reason":"length""#, Completed),
        (r#""delta":{"content":"Hi"},"finish_reason":"stop""#, Completed),
    ] {
        let last = format!(r#"{{"choices":[{{{choice}}}]}}"#);
        assert_ends(OpenAiChat, &body(OpenAiChat, &[thought, &last]), ending);
        assert_ends(OpenAiChat, &body(OpenAiChat, &[thought, &last, "[DONE]"]), Completed);
    }
}

#[test]
fn gemini_goes_on_after_it_stops_to_run_code() {
    let event = |parts: &str, reason: &str| {
        let content = format!(r#""content":{{"parts":[{parts}]}}"#);
        format!(r#"{{"candidates":[{{{content},"finishReason":"{reason}"}}]}}"#)
    };
    let (code, text) = (r#"{"executableCode":{"code":"1+1"}}"#, r#"{"text":"2"}"#);
    let result = r#"{"codeExecutionResult":{"output":"2"}},{"text":""}"#;
    for pause in [event(code, "STOP"), event(result, "STOP")] {
        assert_ends(Gemini, &body(Gemini, &[&pause]), Truncated);
        assert_ends(Gemini, &body(Gemini, &[&pause, &event(text, "STOP")]), Completed);
    }
    assert_ends(Gemini, &body(Gemini, &[&event(code, "MAX_TOKENS")]), Completed);
    assert_ends(Gemini, &event(&format!("{code},{result},{text}"), "STOP"), Completed);
}

#[test]
fn ollama_completes_at_a_done_reason_unless_it_says_that_it_is_not_done() {
    let delta = r#"{"model":"m","message":{"content":"Hi"}}"#;
    for (last, ending) in [
        (r#"{"done_reason":"stop"}"#, Completed),
        (r#"{"done_reason":""}"#, Truncated),
        (r#"{"done_reason":"stop","done":false}"#, Truncated),
    ] {
        assert_ends(Ollama, &body(Ollama, &[delta, last]), ending);
    }
    assert!(at_every_split(Auto, delta).had_content);
}

#[test]
fn a_providers_failure_is_not_completed_by_done_in_a_dialect_that_is_not_its_own() {
    for failure in [
        r#"{"type":"message-end","delta":{"finish_reason":"ERROR"}}"#,
        r#"{"event_type":"interaction.status_update","status":"failed"}"#,
        r#"{"type":"response.failed"}"#,
    ] {
        for dialect in [Sse, OpenAiChat] {
            assert_ends(dialect, &body(dialect, &[failure, "[DONE]"]), Failed);
        }
    }
}

#[test]
fn a_finish_reason_by_which_the_server_gave_up_is_a_failure() {
    for reason in ["error", "abort", "aborted", "insufficient_system_resource", "network_error"] {
        let last = format!(r#"{{"choices":[{{"finish_reason":"{reason}"}}]}}"#);
        assert_ends(OpenAiChat, &body(OpenAiChat, &[DELTAS[0].1, &last, "[DONE]"]), Failed);
    }
}

#[test]
fn a_responses_last_event_is_read_by_the_status_that_it_carries() {
    for (kind, status, ending) in [
        ("done", "completed", Completed),
        ("done", "failed", Failed),
        ("done", "cancelled", Truncated),
        ("completed", "failed", Failed),
        ("created", "completed", Truncated),
    ] {
        let last = format!(r#"{{"type":"response.{kind}","response":{{"status":"{status}"}}}}"#);
        assert_ends(OpenAiResponses, &body(OpenAiResponses, &[DELTAS[1].1, &last]), ending);
    }
}

#[test]
fn gemini_ends_by_a_finish_reason_and_a_close_or_by_a_blocked_prompt() {
    let last = r#"{"candidates":[{"content":{"parts":[{"text":"."}]},"finishReason":"STOP"}]}"#;
    assert_ends(Gemini, &body(Gemini, &[DELTAS[4].1, last]), Completed);
    assert_ends(Gemini, &format!("[{}\n,\r\n{last}\n]", DELTAS[4].1), Completed);
    assert_ends(Gemini, &format!("data: {last}\n\ndata: {{\"cand"), Truncated);
    let unspecified = last.replace("STOP", "FINISH_REASON_UNSPECIFIED");
    assert_ends(Gemini, &body(Gemini, &[&unspecified]), Truncated);
    let blocked = body(Gemini, &[r#"{"promptFeedback":{"blockReason":"SAFETY"}}"#]);
    let reading = at_every_split(Auto, blocked);
    assert_eq!(reading.message.as_deref(), Some("the prompt was blocked: SAFETY"));
}

#[test]
fn an_answer_that_was_not_streamed_completes() {
    let chat = r#"{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}"#;
    assert_ends(OpenAiChat, chat, Completed);
    assert_ends(OpenAiResponses, r#"{"object":"response","status":"completed"}"#, Completed);
    assert_ends(Anthropic, r#"{"type":"message","stop_reason":"end_turn"}"#, Completed);
    assert_ends(Cohere, r#"{"message":{"content":[]},"finish_reason":"COMPLETE"}"#, Completed);
    assert_ends(GeminiInteractions, r#"{"object":"interaction","status":"completed"}"#, Completed);
    assert_ends(
        Cloudflare,
        r#"{"result":{"response":"Hi"},"success":true,"errors":[]}"#,
        Completed,
    );
    assert_ends(Bedrock, r#"{"output":{"message":{}},"stopReason":"end_turn"}"#, Completed);
}

#[test]
fn generic_events_complete_at_a_close_between_them() {
    for (body, ending) in [
        ("data: a\n\n", Completed),
        ("data: a\r\n\r\n: bye", Completed),
        ("data: a\n\ndata: b\n", Truncated),
        ("data: a\n\nevent: b\n", Truncated),
        ("data: a\n\nda", Truncated),
        (": nothing\n\n", Truncated),
        ("<html>Bad Gateway</html>\n", Truncated),
        ("data: a\n\nevent: error\ndata: b\n\n", Failed),
    ] {
        assert_eq!(at_every_split(Sse, body).ending, ending, "{body}");
    }
    assert_eq!(at_every_split(Auto, "data: a\n\n").ending, Truncated);
}

#[test]
fn dialects_parse_from_their_names() {
    for &dialect in BuiltIn::ALL {
        assert_eq!(dialect.to_string().parse(), Ok(dialect));
    }
    let error = "openai".parse::<BuiltIn>().unwrap_err().to_string();
    assert!(error.contains("\"openai\"") && error.contains("`openai-chat`"), "{error}");
}
