//! No output is lost or reordered, whatever its bytes and wherever it goes.

use std::fs;
use std::io::{self, Write};

use tempfile::NamedTempFile;

use crate::harness::*;

const LENGTH: usize = 3_000_001;

fn echo(output: Output) -> Command {
    command("cat", patient()).stdin(Stdin::bytes(noise(LENGTH))).stdout(output)
}

async fn streamed<R: Host>() {
    let story = follow(&start::<R>(echo(Output::stream()))).await;
    assert!(story.stdout == noise(LENGTH));
    assert!(story.outcome.success() && !story.outcome.output_lost());
}

async fn captured_whole_or_as_head_and_tail<R: Host>() {
    let (all, whole) = (noise(LENGTH), run::<R>(echo(Output::capture(LENGTH))).await);
    assert!(whole.stdout().bytes() == all);

    let outcome = run::<R>(echo(Output::capture(200))).await;
    let cut = outcome.stdout();
    assert_eq!((cut.head(), cut.tail()), (&all[..100], &all[LENGTH - 100..]));
    assert_eq!(cut.omitted(), LENGTH as u64 - 200);
}

async fn forwarded_before_the_outcome<R: Host>() {
    let (file, ours) = (NamedTempFile::new().unwrap(), rustix::io::dup(io::stdout()).unwrap());
    rustix::stdio::dup2_stdout(&file).unwrap();
    let outcome = run::<R>(echo(Output::forward())).await;
    rustix::stdio::dup2_stdout(ours).unwrap();
    assert!(outcome.success());
    assert!(fs::read(file).unwrap() == noise(LENGTH));
}

async fn written_before_the_outcome<R: Host>() {
    let file = NamedTempFile::new().unwrap();
    assert!(run::<R>(echo(Output::writer(file.reopen().unwrap()))).await.success());
    assert!(fs::read(file).unwrap() == noise(LENGTH));
}

async fn stderr_is_apart_unless_it_is_merged_in_order<R: Host>() {
    let child = |stderr| command("say a complain b say c", patient()).stderr(stderr);
    let apart = run::<R>(child(Output::capture(100))).await;
    assert_eq!([apart.stdout().text(), apart.stderr().text()], ["a\nc\n", "b\n"]);
    assert_eq!(run::<R>(child(Output::with_stdout())).await.stdout().text(), "a\nb\nc\n");
}

async fn a_writer_that_fails_closes_the_childs_pipe<R: Host>() {
    struct Full;

    impl Write for Full {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let child = command("default PIPE flood 64 0", patient()).stdout(Output::writer(Full));
    let outcome = run::<R>(child).await;
    assert_eq!(outcome.exit(), Some(Exit::Signal(libc::SIGPIPE)));
    assert_eq!(outcome.output_error().unwrap().kind(), io::ErrorKind::StorageFull);
}

async fn a_stream_that_nobody_takes_is_reported_lost<R: Host>() {
    let outcome = run::<R>(echo(Output::stream())).await;
    assert!(outcome.success() && outcome.output_lost());
}

everywhere!(
    streamed,
    captured_whole_or_as_head_and_tail,
    forwarded_before_the_outcome,
    written_before_the_outcome,
    stderr_is_apart_unless_it_is_merged_in_order,
    a_writer_that_fails_closes_the_childs_pipe,
    a_stream_that_nobody_takes_is_reported_lost,
);
