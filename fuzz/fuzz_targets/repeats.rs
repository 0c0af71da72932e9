//! No output panics the search for repeats, and text without its escape codes is plain.

#![no_main]

use unwedge_core::output::{Repeats, without_escapes};

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    let mut repeats = Repeats::default();
    for piece in output.chunks(usize::from(*output.first().unwrap_or(&0)) + 1) {
        repeats.is_new(piece);
    }
    repeats.is_new(b"\n");
    // Too few lines to crowd out the first, and too short to be taken for data.
    if output.len() < 128 {
        let mut twice = Repeats::default();
        let lines = [output, b"\n"].concat();
        twice.is_new(&lines);
        assert!(!twice.is_new(&lines), "the same lines were new again");
    }

    let plain = without_escapes(output);
    assert!(plain.iter().all(|byte| *byte >= b' ' || b"\t\r\n".contains(byte)));
    assert_eq!(without_escapes(&plain), plain);
});
