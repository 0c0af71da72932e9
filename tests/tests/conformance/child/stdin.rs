//! Feeding a child.

use crate::harness::*;

fn fed(script: &str) -> Command {
    command(script, patient()).stdin(Stdin::piped())
}

async fn pieces_arrive_in_order_and_then_eof<R: Host>() {
    let (peer, all) = (start::<R>(fed("cat").stdout(Output::stream())), noise(2_000_000));
    let feed = async {
        for piece in all.chunks(70_001) {
            peer.write_stdin(all.slice_ref(piece)).await.unwrap();
        }
        peer.close_stdin();
    };
    let (story, ()) = zip(follow(&peer), feed).await;
    assert!(story.stdout == all && story.outcome.success());
}

async fn cancel_closes_it<R: Host>() {
    let peer = start::<R>(fed("cat say bye"));
    peer.stop();
    let outcome = ended(&peer).await;
    assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Cancelled, Some(Step::Cancel)));
    assert_eq!(outcome.stdout().text(), "bye\n");
}

async fn what_was_accepted_before_a_stop_is_still_written<R: Host>() {
    let (peer, all) = (start::<R>(fed("sleep 0.2 cat")), noise(1_000_000));
    peer.write_stdin(all.clone()).await.unwrap();
    peer.stop();
    let outcome = ended(&peer).await;
    assert!(outcome.stdout().bytes() == all);
    assert_eq!((outcome.last_step(), outcome.stdin_lost()), (Some(Step::Cancel), 0));
}

async fn what_a_child_never_took_is_reported<R: Host>() {
    let peer = start::<R>(command("hang", patient().cancel_grace(MOMENT)).stdin(Stdin::piped()));
    peer.write_stdin(noise(3_000_000)).await.unwrap();
    peer.stop();
    let outcome = ended(&peer).await;
    assert!((1_000_000..3_000_000).contains(&outcome.stdin_lost()), "{outcome}");
    assert!(outcome.to_string().ends_with("of its input were not written"));
}

async fn a_child_that_does_not_read_holds_up_the_writer_until_it_ends<R: Host>() {
    let peer = start::<R>(fed("hang"));
    peer.write_stdin(noise(2_000_000)).await.unwrap();
    assert!(is_pending(peer.write_stdin("more")).await);
    let (written, ()) = zip(peer.write_stdin("more"), async { peer.kill() }).await;
    assert!(matches!(written, Err(Error::Closed)), "{written:?}");
}

async fn a_child_that_closes_it_cannot_kill_a_host_that_takes_sigpipe<R: Host>() {
    // SAFETY: the default action runs no code, and each run of a test is a process of its own.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let peer = start::<R>(fed("close 0 hang"));
    while peer.write_stdin(noise(100_000)).await.is_ok() {}
    peer.kill();
    assert_eq!(ended(&peer).await.cause(), Cause::Cancelled);
}

async fn what_a_child_was_not_given_is_named<R: Host>() {
    let peer = start::<R>(command("cat", patient()));
    assert!(peer.write_stdin("x").await.unwrap_err().to_string().contains("Stdin::piped"));
    assert!(peer.send("x").await.unwrap_err().to_string().contains("Command::control"));
    assert!(ended(&peer).await.success());
}

everywhere!(
    pieces_arrive_in_order_and_then_eof,
    cancel_closes_it,
    what_was_accepted_before_a_stop_is_still_written,
    what_a_child_never_took_is_reported,
    a_child_that_does_not_read_holds_up_the_writer_until_it_ends,
    a_child_that_closes_it_cannot_kill_a_host_that_takes_sigpipe,
    what_a_child_was_not_given_is_named,
);
