//! No body in Amazon's event stream encoding makes the judge panic, how it is split changes
//! nothing, and one that is cut inside a message or has a byte changed never completes.
//!
//! Random bytes would not get past the checksums, so each line of the input is made a message:
//! `NAME PAYLOAD` an event, `chunk PAYLOAD` one in base64, and `!HEADERS PAYLOAD` one with these
//! raw headers. `?LENGTHS` is a bare prelude, and any other line is taken as it is.

#![no_main]

use base64::prelude::{BASE64_STANDARD, Engine};
use unwedge_core::Ending;
use unwedge_core::stream::{BuiltIn, Judge, MAX_EVENT_SIZE, MAX_MESSAGE_SIZE};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let messages: Vec<_> = input.split(|&byte| byte == b'\n').map(encode).collect();
    let body = messages.concat();
    let limit = if input.len() % 8 == 0 { input.len() / 2 } else { MAX_EVENT_SIZE };
    for dialect in [BuiltIn::Auto, BuiltIn::Bedrock] {
        let judge = || Judge::new(dialect).max_event_size(limit).detect_loops(true);
        assert_eq!(read(judge(), &body, 1 + input.len() % 13), read(judge(), &body, usize::MAX));
    }

    let (stop, last) = (event(b"messageStop", b"{}"), event(b"other", input));
    let sum: usize = input.iter().map(|&byte| usize::from(byte)).sum();
    let at = stop.len() + 1 + sum % (last.len() - 1);
    let mut damaged = [stop, last].concat();
    let ending = |body: &[u8]| read(BuiltIn::Bedrock.into(), body, usize::MAX).0;
    assert_eq!(ending(&damaged[..at]), Ending::Truncated);
    damaged[at] ^= 0x40;
    assert_eq!(ending(&damaged), Ending::Failed);
});

fn read(mut judge: Judge, body: &[u8], piece: usize) -> (Ending, Option<String>, bool) {
    for piece in body.chunks(piece) {
        let ended = judge.ending().is_some();
        assert_eq!(judge.feed(piece).is_none(), ended);
    }
    let ending = judge.finish();
    assert_eq!(judge.message().is_some(), ending == Ending::Failed);
    assert!(judge.message().is_none_or(|message| message.len() <= MAX_MESSAGE_SIZE));
    (ending, judge.message().map(String::from), judge.had_content())
}

fn encode(line: &[u8]) -> Vec<u8> {
    if let [b'?', lengths @ ..] = line {
        return with_checksum(lengths);
    }
    let Some(space) = line.iter().position(|&byte| byte == b' ') else { return line.into() };
    match (&line[..space], &line[space + 1..]) {
        ([b'!', headers @ ..], payload) => message(headers, payload),
        (b"chunk", inner) => {
            let payload = format!(r#"{{"bytes":"{}"}}"#, BASE64_STANDARD.encode(inner));
            event(b"chunk", payload.as_bytes())
        }
        (name, payload) => event(name, payload),
    }
}

fn event(name: &[u8], payload: &[u8]) -> Vec<u8> {
    message(
        &[b"\x0b:event-type\x07", &(name.len() as u16).to_be_bytes()[..], name].concat(),
        payload,
    )
}

fn message(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_checksum(&lengths.map(|length| (length as u32).to_be_bytes()).concat());
    with_checksum(&[&prelude, headers, payload].concat())
}

fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_be_bytes()].concat()
}
