//! A model that repeats one passage for ever.

use unwedge_core::Input::{self, Life, Progress};
use unwedge_core::stream::BuiltIn::{Auto, Gemini, OpenAiChat};
use unwedge_core::stream::{Dialect, Event, Judge, Meaning};

use crate::bedrock;
use crate::reading::{DELTAS, body};

const PASSAGE: &str = "Wait, let me check that again. ";

fn chat(text: &str) -> String {
    body(OpenAiChat, &[&DELTAS[0].1.replace(r#""Hi""#, &serde_json::to_string(text).unwrap())])
}

/// Streams `text` in deltas of `size` bytes, and gives what each proves.
fn stream(judge: &mut Judge, text: &str, size: usize) -> Vec<Input> {
    let deltas = text.as_bytes().chunks(size).map(|delta| chat(str::from_utf8(delta).unwrap()));
    deltas.map(|delta| judge.feed(delta.as_bytes()).unwrap()).collect()
}

fn detecting() -> Judge {
    Judge::new(Auto).detect_loops(true)
}

/// Text of this length in which nothing is repeated at length.
fn prose(length: usize) -> String {
    (0..).flat_map(|n| format!("w{n} ").into_bytes()).take(length).map(char::from).collect()
}

#[test]
fn a_loop_is_progress_unless_loops_are_detected() {
    let mut judge = Judge::new(Auto);
    assert!(!stream(&mut judge, &PASSAGE.repeat(200), 31).contains(&Life));
    assert_eq!(judge.loop_length(), None);
}

#[test]
fn a_loop_is_life_from_soon_after_its_third_repeat_until_something_new_comes() {
    let with_runs = format!("{}x{}y", "0 ".repeat(300), "0 ".repeat(300));
    for passage in ["a", PASSAGE, &with_runs, &prose(3000), &prose(16 << 10)] {
        for size in [3, 100] {
            let (mut judge, length) = (detecting(), passage.len());
            let proven_at = 500 + length + (3 * length).max(1024);
            let text = "#".repeat(500) + &passage.repeat(3 * proven_at / length);
            let proofs = stream(&mut judge, &text, size);
            assert!(!proofs[..proven_at / size].contains(&Life), "{length}");
            assert!(!proofs[(proven_at + 256) / size + 1..].contains(&Progress), "{length}");
            assert_eq!(judge.loop_length(), Some(length));

            assert_eq!(stream(&mut judge, "!", size), [Progress]);
            assert_eq!(judge.loop_length(), None);
        }
    }
}

#[test]
fn tables_code_and_a_draft_that_is_given_again_are_no_loop() {
    let rows = |row: fn(usize) -> String| (0..400).map(row).collect::<String>();
    for text in [
        rows(|n| format!("| {n:<40} | {:<200} | none | none |\n", "")),
        rows(|n| format!("    assert_eq!(table[{n}], Some(Entry::default()));\n")),
        rows(|n| format!("[{}1{}]\n", "0, ".repeat(n % 100), ", 0".repeat(99 - n % 100))),
        format!("|{}\n", "----------|".repeat(60)),
        prose(5000).repeat(3),
    ] {
        assert!(!stream(&mut detecting(), &text, 40).contains(&Life), "{}", &text[..80]);
    }
}

#[test]
fn every_dialect_shows_its_loop_through_ids_and_counters() {
    let numbered = |event: &str, n| format!(r#"{{"sequence_number":{n},{}"#, &event[1..]);
    let assert_loops = |name: &str, frame: &dyn Fn(usize) -> Vec<u8>| {
        let mut judge = detecting();
        let proofs: Vec<_> = (0..100).map(|n| judge.feed(&frame(n)).unwrap()).collect();
        assert_eq!((proofs[30], proofs[99]), (Progress, Life), "{name}");
        assert_eq!(judge.loop_length(), Some(PASSAGE.len()), "{name}");
    };
    let thought = r#"{"candidates":[{"content":{"parts":[{"text":"Hi","thought":true}]}}]}"#;
    for (dialect, delta) in DELTAS.into_iter().chain([(Gemini, thought)]) {
        let delta = delta.replace("Hi", PASSAGE);
        assert_loops(&delta, &|n| body(dialect, &[&numbered(&delta, n)]).into());
    }
    let delta = format!(r#"{{"delta":{{"text":"{PASSAGE}"}}}}"#);
    assert_loops("converse", &|n| bedrock::event("contentBlockDelta", &numbered(&delta, n)));
    for inner in [DELTAS[2].1, r#"{"generation":"Hi"}"#] {
        assert_loops(inner, &|n| bedrock::chunk(&numbered(&inner.replace("Hi", PASSAGE), n)));
    }
}

#[test]
fn a_tool_call_loops_only_if_its_arguments_are_the_same() {
    let last_proof = |argument: fn(usize) -> usize| {
        let mut judge = detecting();
        let calls = (0..400).map(|n| {
            let call = format!(r#""id":"{n}","name":"look_up","args":{{"id":{}}}"#, argument(n));
            format!(
                r#"{{"candidates":[{{"content":{{"parts":[{{"functionCall":{{{call}}}}}]}}}}]}}"#
            )
        });
        calls.fold(None, |_, call| judge.feed(call.as_bytes()))
    };
    assert_eq!((last_proof(|_| 7), last_proof(|n| n)), (Some(Life), Some(Progress)));
}

#[test]
fn the_usage_that_a_loop_runs_up_is_life_too() {
    let mut judge = detecting();
    stream(&mut judge, &PASSAGE.repeat(100), 31);
    let usage = body(OpenAiChat, &[r#"{"choices":[],"usage":{"total_tokens":900}}"#]);
    assert_eq!(judge.feed(usage.as_bytes()), Some(Life));
}

#[test]
fn silent_audio_is_no_loop() {
    let silence = "A".repeat(2000);
    for event in [
        format!(r#"{{"choices":[{{"delta":{{"audio":{{"data":"{silence}"}}}}}}]}}"#),
        format!(r#"{{"type":"response.output_audio.delta","delta":"{silence}"}}"#),
    ] {
        let (mut judge, event) = (detecting(), body(Auto, &[&event]));
        assert!((0..5).all(|_| judge.feed(event.as_bytes()) == Some(Progress)));
    }
}

#[test]
fn a_dialect_of_ones_own_loops_by_its_data() {
    struct Tokens;

    impl Dialect for Tokens {
        fn read(&mut self, _: Event<'_>) -> Meaning {
            Meaning::Content
        }
    }

    let mut judge = Judge::custom(Tokens).detect_loops(true);
    judge.feed(body(Auto, &["again"; 400]).as_bytes());
    assert_eq!(judge.loop_length(), Some(5));
}
