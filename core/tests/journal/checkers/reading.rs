//! Reads any bytes as a journal and as a checkpoint: as they are, and with checksums that hold.

use std::time::Duration;

use unwedge_core::journal::{Mode, Reader, Replay, WhatIf};
use unwedge_core::{Checkpoint, Input, PeerKind, Policy, Sample, Supervisor};

use super::tape::{convert, read};

/// What ends each body, in bytes that have yet to be sealed. Unlike a length, it survives an
/// insertion. No number is written with a last byte of zero, so this pair is rare in a body.
pub const BREAK: [u8; 2] = [0xfe, 0];

/// Returns how many records, and how many checkpoints, were accepted once sealed.
pub fn check(bytes: &[u8]) -> (usize, usize) {
    check_journal(bytes);
    drop(Checkpoint::from_bytes(bytes));
    let checkpoints = Checkpoint::from_bytes(&seal_checkpoint(bytes)).map(|saved| exercise(&saved));
    (check_journal(&seal(split(bytes))), checkpoints.into_iter().count())
}

/// A journal whose records have these bodies.
pub fn seal<'a>(bodies: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut journal = b"\x89unwedge journal\n".to_vec();
    for body in bodies {
        for part in [&(body.len() as u32).to_be_bytes(), body] {
            journal.extend(part.iter().chain(&crc32fast::hash(part).to_be_bytes()));
        }
    }
    journal
}

pub fn seal_checkpoint(body: &[u8]) -> Vec<u8> {
    [b"\x89unwedge checkpoint\n", body, &crc32fast::hash(body).to_be_bytes()].concat()
}

fn split(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut bodies = Vec::new();
    while let Some(end) = bytes.windows(2).position(|pair| pair == BREAK) {
        bodies.push(&bytes[..end]);
        bytes = &bytes[end + 2..];
    }
    bodies
}

fn check_journal(journal: &[u8]) -> usize {
    let (mut reader, mut replay, mut records) = (Reader::new(Mode::Delta), Replay::new(), 0);
    let mut what_ifs = [
        WhatIf::new(|given| given),
        WhatIf::new(|given| given.progress_timeout(Duration::from_millis(700)).busy_limit(None)),
    ];
    for piece in journal.chunks(1 + journal.len() % 29) {
        reader.receive(piece);
        while let Ok(Some(record)) = reader.poll_record() {
            replay.handle(&record).for_each(drop);
            what_ifs.iter_mut().for_each(|what_if| drop(what_if.handle(&record)));
            records += 1;
        }
    }
    let end = reader.finish();
    assert_eq!(end, read(journal, Mode::Delta).map(|(_, end)| end), "the pieces mattered");
    if let Ok(end) = end {
        assert_eq!(end.length() + end.torn(), journal.len() as u64);
    }
    // The state before a refused record is worth running too, so this borrows an empty file's end.
    if let Ok(saved) = replay.checkpoint(&Reader::new(Mode::Delta).finish().unwrap()) {
        exercise(&saved);
    }
    for mode in [Mode::Full, Mode::Delta] {
        if let Ok(converted) = convert(journal, mode) {
            assert_eq!(read(&converted, mode).expect("a conversion can be read").1.torn(), 0);
        }
    }
    records
}

/// A state that was accepted must be safe to run, and must stay one that is accepted.
fn exercise(saved: &Checkpoint) {
    let sample = Input::Sample(Sample::default());
    let inputs = [Input::Progress, sample, Input::Pause, Input::Resume, Input::Eof, Input::Stop];
    for first in 0..inputs.len() {
        let mut now = saved.time() + Duration::from_secs(first as u64 % 2);
        let mut core = Supervisor::restore(saved, now).unwrap();
        let _ = core.add(now, &Policy::default(), PeerKind::worker());
        for &input in &inputs[first..] {
            saved.peers().for_each(|peer| core.handle(now, peer, input));
            now = now.max(core.poll_timeout().unwrap_or(now));
            core.handle_timeout(now);
        }
        core.drain(now, Duration::ZERO);
        Checkpoint::from_bytes(&core.checkpoint().to_bytes()).expect("a reachable state is valid");
    }
}
