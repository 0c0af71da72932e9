//! What a child hands on: its work to its workers, its place to a successor, and no control channel.

use std::io::Read;

use crate::harness::*;

async fn in_mixed_mode_a_server_winds_down_its_own_worker<R: Host>() {
    let script = "block TERM fork [ unblock TERM say up sleep 1 say finished ] await TERM wait";
    let peer =
        start::<R>(command(script, patient()).stdout(Output::stream()).kill_mode(KillMode::Mixed));
    let mut events = peer.events();
    while !matches!(events.next().await.unwrap(), Event::Stdout(_)) {}
    peer.stop();
    let story = follow(&peer).await;
    assert_eq!((&story.stdout[..], &story.steps[..]), (&b"finished\n"[..], &[Step::Terminate][..]));
}

async fn a_new_main_process_is_no_leftover<R: Host>() {
    let script = "fork [ become-main barrier notify READY=1 sleep 1 say served ] cat";
    let peer = start::<R>(command(script, patient()).notify(true).stdin(Stdin::piped()));
    until_health(&peer, Health::Healthy).await;
    peer.close_stdin();
    let outcome = ended(&peer).await;
    assert_eq!((&*outcome.stdout().text(), outcome.last_step()), ("served\n", None));
}

async fn a_workers_own_children_are_not_told_of_its_channel<R: Host>() {
    let child =
        controlled("worker print-variable UNWEDGE_CONTROL_FD result completed x", patient());
    assert_eq!(run::<R>(child).await.stdout().text(), "unset\n");
}

async fn a_kept_leftover_goes_on_writing_to_the_writer<R: Host>() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let child = command("say first fork [ sleep 0.5 say later ]", patient().keep_leftovers(true));
    assert!(run::<R>(child.stdout(Output::writer(writer))).await.success());
    let read = unblock(move || {
        let mut text = String::new();
        reader.read_to_string(&mut text).map(|_| text)
    });
    assert_eq!(read.await.unwrap(), "first\nlater\n");
}

async fn a_matching_line_is_its_result_and_repeats_are_only_life<R: Host>() {
    let passed = command("say passed hang", patient().cancel_grace(MOMENT));
    let outcome = run::<R>(passed.done_when(|line| line == b"passed")).await;
    assert!(outcome.success() && outcome.result().unwrap() == "passed");

    let repeating = command("tick 0.05 1000", watchful().busy_limit(2 * LIMIT));
    assert_eq!(run::<R>(repeating.ignore_repeats(true)).await.cause(), Cause::Stuck);
}

everywhere!(
    in_mixed_mode_a_server_winds_down_its_own_worker,
    a_new_main_process_is_no_leftover,
    a_workers_own_children_are_not_told_of_its_channel,
    a_kept_leftover_goes_on_writing_to_the_writer,
    a_matching_line_is_its_result_and_repeats_are_only_life,
);
