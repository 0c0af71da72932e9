//! Whatever is called a loop is one by the definition, for deltas of any size.
//!
//! The input is pairs of a length and a count: the next so many bytes are said so many times.

#![no_main]

use unwedge_core::stream::{BuiltIn, Judge};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut text, mut rest) = (Vec::new(), input);
    while let [length, count, tail @ ..] = rest
        && text.len() < 100_000
    {
        let passage;
        (passage, rest) = tail.split_at(tail.len().min(usize::from(*length)));
        text.extend(passage.repeat(usize::from(*count)).iter().map(|byte| b'a' + byte % 26));
    }
    let found = loop_length(&text, 1 << 20);
    assert_eq!(loop_length(&text, 17 + input.len()), found);
    if let Some(length) = found {
        let pairs = text.iter().rev().zip(text.iter().rev().skip(length));
        assert!(pairs.take_while(|(a, b)| a == b).count() >= (3 * length).max(1024));
    }
});

fn loop_length(text: &[u8], delta: usize) -> Option<usize> {
    let mut judge = Judge::new(BuiltIn::Sse).detect_loops(true);
    for delta in text.chunks(delta) {
        judge.feed(&[b"data: ", delta, b"\n\n"].concat());
    }
    judge.loop_length()
}
