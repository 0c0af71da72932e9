//! A worker whose pongs wait behind one long frame is not stuck while that moves.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;

use crate::harness::*;

const PIECE: usize = 64 * 1024;
/// Together they take well over the limit.
const PIECES: usize = 32;

/// The far end says Hello, does `work`, and gives its result. It answers no ping.
async fn assert_finishes<R: Host>(message: Bytes, work: fn(&mut UnixStream)) {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let peer = supervisor::<R>().attach(ours, &curt().build().unwrap()).unwrap();
    peer.send(message).await.unwrap();
    let working = unblock(move || {
        theirs.write_all(HELLO).unwrap();
        work(&mut theirs);
        theirs.write_all(&envelope(9, b"\0\0")).unwrap();
    });
    let ((), outcome) = zip(working, ended(&peer)).await;
    assert_eq!(outcome.cause(), Cause::Completed);
}

fn send_slowly(stream: &mut UnixStream, kind: u16) {
    for piece in envelope(kind, &noise(PIECE * PIECES)).chunks(PIECE) {
        thread::sleep(LIMIT / 16);
        stream.write_all(piece).unwrap();
    }
}

async fn it_sends_one<R: Host>() {
    assert_finishes::<R>(Bytes::new(), |stream| send_slowly(stream, 12)).await;
}

async fn it_sends_one_of_a_kind_that_we_skip<R: Host>() {
    assert_finishes::<R>(Bytes::new(), |stream| send_slowly(stream, 999)).await;
}

async fn it_receives_one<R: Host>() {
    assert_finishes::<R>(noise(PIECE * PIECES), |stream| {
        for _ in 0..PIECES {
            thread::sleep(LIMIT / 16);
            stream.read_exact(&mut vec![0; PIECE]).unwrap();
        }
    })
    .await;
}

everywhere!(it_sends_one, it_sends_one_of_a_kind_that_we_skip, it_receives_one);
