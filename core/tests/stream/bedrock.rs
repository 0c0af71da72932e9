//! Amazon Bedrock, and its binary framing.

use base64::prelude::{BASE64_STANDARD, Engine};
use unwedge_core::Ending::{Completed, Failed, Truncated};
use unwedge_core::Input::{self, End, Life, Progress};
use unwedge_core::stream::BuiltIn::{Auto, Bedrock};
use unwedge_core::stream::Judge;

use crate::reading::{DELTAS, Reading, at_every_split, body, read};

const DELTA: &str = r#"{"delta":{"text":"Hi"},"p":"abc"}"#;

fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_be_bytes()].concat()
}

fn message(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_checksum(&lengths.map(|length| (length as u32).to_be_bytes()).concat());
    with_checksum(&[&prelude, headers, payload].concat())
}

fn headers(pairs: &[(&str, &str)]) -> Vec<u8> {
    let header = |(name, value): &(&str, &str)| {
        let (name, value) = (name.as_bytes(), value.as_bytes());
        [&[name.len() as u8], name, &[7, 0, value.len() as u8], value].concat()
    };
    pairs.iter().flat_map(header).collect()
}

pub fn event(name: &str, payload: &str) -> Vec<u8> {
    message(&headers(&[(":event-type", name), (":message-type", "event")]), payload.as_bytes())
}

pub fn chunk(inner: &str) -> Vec<u8> {
    event("chunk", &format!(r#"{{"bytes":"{}"}}"#, BASE64_STANDARD.encode(inner)))
}

fn delta() -> Vec<u8> {
    event("contentBlockDelta", DELTA)
}

fn stop() -> Vec<u8> {
    event("messageStop", r#"{"stopReason":"end_turn"}"#)
}

#[track_caller]
fn reading(messages: &[Vec<u8>]) -> Reading {
    let named = at_every_split(Bedrock, messages.concat());
    assert_eq!(at_every_split(Auto, messages.concat()), named);
    named
}

#[track_caller]
fn assert_proofs(messages: &[(Vec<u8>, Input)]) {
    let mut judge = Judge::new(Auto);
    for (at, (message, proof)) in messages.iter().enumerate() {
        assert_eq!(judge.feed(message), Some(*proof), "message {at}");
    }
    assert_eq!(judge.built_in(), Some(Bedrock));
}

#[test]
fn a_conversation_ends_at_the_usage_that_follows_its_stop() {
    assert_proofs(&[
        (event("messageStart", r#"{"role":"assistant","p":"abc"}"#), Life),
        (event("contentBlockDelta", r#"{"delta":{"text":""},"p":"abc"}"#), Life),
        (delta(), Progress),
        (event("contentBlockStop", "{}"), Progress),
        (event("somethingNew", DELTA), Life),
        (stop(), Progress),
        (event("metadata", "{}"), End(Completed)),
    ]);
}

#[test]
fn a_close_completes_it_only_between_messages_and_after_the_stop() {
    let stopped = [delta(), stop()].concat();
    let whole = [stopped.clone(), event("metadata", "{}")].concat();
    for cut in 0..=whole.len() {
        let expected =
            if [stopped.len(), whole.len()].contains(&cut) { Completed } else { Truncated };
        assert_eq!(read(Auto.into(), [&whole[..cut]]).ending, expected, "cut at {cut}");
    }
    assert_eq!(reading(&[delta(), event("metadata", "{}")]).ending, Truncated);
}

#[test]
fn an_exception_or_an_error_fails_it_even_after_the_stop() {
    let exception = headers(&[(":message-type", "exception"), (":exception-type", "throttled")]);
    let error =
        [(":message-type", "error"), (":error-code", "throttled"), (":error-message", "wait")];
    for failure in [
        message(&exception, br#"{"message":"wait"}"#),
        message(&exception, b"wait"),
        message(&headers(&error), b""),
    ] {
        for before in [vec![], [delta(), stop()].concat()] {
            let Reading { ending, message, .. } = reading(&[before, failure.clone()]);
            assert_eq!((ending, message.unwrap()), (Failed, "throttled: wait".into()));
        }
    }
}

#[test]
fn a_chunk_is_read_in_the_dialect_of_its_model() {
    let last = chunk(r#"{"amazon-bedrock-invocationMetrics":{}}"#);
    for (inner, end) in [
        (DELTAS[2].1, chunk(r#"{"type":"message_stop"}"#)),
        (DELTAS[0].1, last.clone()),
        (r#"{"generation":"Hi"}"#, last.clone()),
        (r#"{"outputText":"Hi"}"#, last.clone()),
        (r#"{"contentBlockDelta":{"delta":{"text":"Hi"}}}"#, last),
    ] {
        let empty = chunk(&inner.replace("Hi", ""));
        assert_proofs(&[(empty, Life), (chunk(inner), Progress), (end, End(Completed))]);
        assert_eq!(reading(&[chunk(inner)]).ending, Truncated);
        let failed = chunk(r#"{"error":"busy","amazon-bedrock-invocationMetrics":{}}"#);
        assert_eq!(reading(&[chunk(inner), failed]).message.unwrap(), "busy");
    }
}

#[test]
fn headers_of_every_type_are_stepped_over() {
    let mut all = Vec::new();
    for (kind, size) in [0, 0, 1, 2, 4, 8, 2, 2, 8, 16].into_iter().enumerate() {
        all.extend([1, b'x', kind as u8].into_iter().chain(vec![0; size]));
    }
    all.extend(headers(&[(":event-type", "contentBlockDelta")]));
    assert!(reading(&[message(&all, DELTA.as_bytes())]).had_content);
}

#[test]
fn a_message_with_any_byte_changed_fails_the_stream() {
    let changed = (0..delta().len()).map(|at| {
        let mut message = delta();
        message[at] ^= 1;
        message
    });
    let too_short = with_checksum(&[0, 0, 0, 16, 0, 0, 0, 1]);
    for bad in changed.chain([too_short, message(&[1, b'x', 10], b""), message(&[9], b"")]) {
        let reading = read(Auto.into(), [&*delta(), &bad, &stop()]);
        assert_eq!(reading.ending, Failed);
        assert!(reading.message.unwrap().starts_with("the event stream is corrupt: "));
    }
}

#[test]
fn a_message_that_is_too_large_or_not_text_is_skipped() {
    let mut judge = Judge::new(Bedrock).max_event_size(delta().len());
    assert_eq!(judge.feed(&event("contentBlockDelta", &DELTA.replace("Hi", "Hi!"))), Some(Life));
    assert_eq!(judge.feed(&message(&[], b"\xff")), Some(Life));
    assert_eq!(judge.feed(&delta()), Some(Progress));
}

#[test]
fn auto_reads_on_as_text_if_a_body_only_opened_like_an_event_stream() {
    let text = format!("\0 is no prelude\n{}", body(Auto, &[DELTAS[0].1, "[DONE]"]));
    assert_eq!(at_every_split(Auto, text).ending, Completed);
}
