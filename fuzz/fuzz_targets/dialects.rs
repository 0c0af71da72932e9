//! No body makes a dialect panic, how it is split changes nothing, and the dialects take for JSON
//! exactly what serde_json does.

#![no_main]

use serde::de::IgnoredAny;
use unwedge_core::stream::{BuiltIn, Judge, MAX_EVENT_SIZE, MAX_NESTING};
use unwedge_core::{Ending, Input};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    // Taken from the length, so that every file of the corpus is a body and nothing else.
    let piece = 1 + body.len() % 13;
    let limit = if body.len() % 8 == 0 { body.len() / 3 } else { MAX_EVENT_SIZE };
    for &dialect in BuiltIn::ALL {
        let judge = || Judge::new(dialect).max_event_size(limit).detect_loops(body.len() % 2 == 1);
        assert_eq!(read(judge(), body, piece), read(judge(), body, usize::MAX));
    }
    if let Ok(text) = str::from_utf8(body) {
        agrees_with_serde_json(text);
    }
});

fn read(mut judge: Judge, body: &[u8], piece: usize) -> (Ending, Option<String>, bool, bool) {
    let mut advanced = false;
    for piece in body.chunks(piece) {
        let ended = judge.ending().is_some();
        let proof = judge.feed(piece);
        assert_eq!(proof.is_none(), ended, "every byte before the ending is at least life");
        advanced |= matches!(proof, Some(Input::Progress | Input::End(_)));
    }
    let ending = judge.finish();
    assert_eq!(judge.message().is_some(), ending == Ending::Failed);
    assert!(judge.message().is_none_or(|message| message.len() <= 4096));
    assert!(advanced || !judge.had_content(), "content is progress");
    (ending, judge.message().map(String::from), judge.had_content(), advanced)
}

fn agrees_with_serde_json(text: &str) {
    let text = text.replace(['\r', '\n'], "\t");
    if text.matches(['[', '{']).count() >= MAX_NESTING || text.contains("error") {
        return;
    }
    let event = format!(r#"{{"x":{text},"done":true}}"#);
    let mut judge = Judge::new(BuiltIn::Ollama);
    judge.feed(format!("data: {event}\n\n").as_bytes());
    let valid = serde_json::from_str::<IgnoredAny>(&event).is_ok();
    assert_eq!(judge.ending() == Some(Ending::Completed), valid);
}
