//! A peer is not blamed for time in which its supervisor was away.

use std::process;

use crate::harness::*;

async fn both_are_stopped_and_the_supervisor_wakes_first<R: Host>() {
    let policy = watchful().busy_limit(LIMIT * 2);
    let peer = start::<R>(controlled("worker progress 0.02 2500", policy));
    until_health(&peer, Health::Healthy).await;

    let (us, it) = (process::id(), peer.pid().unwrap());
    let script =
        format!("kill -STOP {us} {it}; sleep 1; kill -CONT {us}; sleep 0.05; kill -CONT {it}");
    let shell = move || process::Command::new("sh").args(["-c", &script]).status();
    assert!(unblock(shell).await.unwrap().success());
    sleep(MOMENT).await;

    peer.kill();
    let outcome = ended(&peer).await;
    assert_eq!(outcome.cause(), Cause::Cancelled);
    assert!(outcome.verdict().evidence.discounted >= LIMIT * 2);
}

async fn the_executor_is_blocked_while_a_reply_waits<R: Host>() {
    let (supervisor, driver) = Supervisor::<R>::builder().build_with_driver().unwrap();
    // A connection, because a child's use of the CPU could speak for it.
    let (peer, raw) = Raw::attach(&supervisor, curt(), HELLO);
    drop(supervisor);
    // The driver shares this task, so that it is blocked on any runtime.
    let host = async {
        until_health(&peer, Health::Healthy).await;
        raw.send(&envelope(6, b"\0"));
        std::thread::sleep(LIMIT * 2);
        sleep(MOMENT).await;
        raw.send(&envelope(9, b"\0\0"));
        raw.shut_down();
        follow(&peer).await
    };
    let ((), story) = zip(driver, host).await;
    assert_eq!((story.outcome.cause(), story.steps), (Cause::Completed, vec![]));
}

everywhere!(
    both_are_stopped_and_the_supervisor_wakes_first,
    the_executor_is_blocked_while_a_reply_waits,
);
