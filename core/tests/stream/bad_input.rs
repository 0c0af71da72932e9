//! What cannot be read counts as life at most, and the stream goes on.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use unwedge_core::stream::{BuiltIn, Judge, MAX_NESTING};
use unwedge_core::{Ending, Input};

use crate::reading::{DELTAS, body, read};

#[track_caller]
fn assert_skipped(mut judge: Judge, bad: &[u8], good: &str) {
    assert_eq!(judge.feed(bad), Some(Input::Life), "{good}");
    assert_eq!(judge.feed(good.as_bytes()), Some(Input::Progress), "{good}");
}

#[test]
fn invalid_json_and_utf8_are_life() {
    for (dialect, delta) in DELTAS {
        let good = body(dialect, &[delta]);
        let mut not_utf8 = good.clone().into_bytes();
        not_utf8[good.find("Hi").unwrap()] = 0xff;
        let not_json = body(dialect, &[&delta[..delta.len() - 1], "[1]", "null", "{,}", "{}"]);
        for reader in [dialect, BuiltIn::Auto] {
            assert_skipped(reader.into(), &not_utf8, &good);
            assert_skipped(reader.into(), not_json.as_bytes(), &good);
        }
    }
}

#[test]
fn an_event_is_read_up_to_the_size_limit_and_skipped_past_it() {
    for (dialect, delta) in DELTAS {
        let judge = Judge::new(dialect).max_event_size(delta.len());
        let large = body(dialect, &[&delta.replace("Hi", "Hi!")]);
        assert_skipped(judge, large.as_bytes(), &body(dialect, &[delta]));
    }
}

#[test]
fn an_event_is_read_up_to_the_nesting_limit_and_skipped_past_it() {
    for (dialect, delta) in DELTAS {
        let nested = |depth: usize| {
            let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
            body(dialect, &[&format!("{{\"x\":{open}{close},{}", &delta[1..])])
        };
        for depth in [MAX_NESTING + 1, 100_000] {
            assert_skipped(dialect.into(), nested(depth).as_bytes(), &nested(MAX_NESTING));
        }
    }
}

#[test]
fn an_inline_image_of_forty_mib_is_content() {
    let event = body(BuiltIn::Gemini, &[&DELTAS[4].1.replace("Hi", &"A".repeat(40 << 20))]);
    assert!(read(BuiltIn::Gemini.into(), event.as_bytes().chunks(16 << 10)).had_content);
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let error = format!("{{\"error\":\"a{}\"}}", "é".repeat(5000));
    let reading = read(BuiltIn::Auto.into(), [error.as_bytes()]);
    assert_eq!((reading.ending, reading.message.unwrap().len()), (Ending::Failed, 4095));
}

const TOKENS: &[&str] = &[
    "data:",
    "event: ",
    "error",
    "\n",
    "\r",
    "\n\n",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "\\",
    ":",
    ",",
    " ",
    "é",
    "\u{feff}",
    "[DONE]",
    "\"error\":",
    DELTAS[0].1,
    DELTAS[3].1,
    DELTAS[4].1,
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_soup_of_tokens_reads_alike_at_any_piece_size(
        tokens in prop::collection::vec(select(TOKENS), 0..30),
        dialect in select(BuiltIn::ALL),
        size in 1..9usize,
        limit in 0..200usize,
    ) {
        let body = tokens.concat().into_bytes();
        let judge = || Judge::new(dialect).max_event_size(limit);
        prop_assert_eq!(read(judge(), body.chunks(size)), read(judge(), [&body[..]]));
    }
}
