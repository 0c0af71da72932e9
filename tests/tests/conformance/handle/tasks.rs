//! Tasks and threads as peers.

use std::future::pending;
use std::sync::mpsc::channel;
use std::thread;

use unwedge_tests::open_descriptors;

use crate::harness::*;

fn watch<R: Host>(policy: PolicyBuilder) -> (Peer, TaskHandle) {
    supervisor::<R>().watch_task(&policy.build().unwrap()).unwrap()
}

async fn one_that_reports_outlasts_its_limit_and_completes<R: Host>() {
    let (peer, task) = watch::<R>(watchful());
    let work = task.run(async |task| {
        for _ in 0..60 {
            task.progress();
            sleep(LIMIT / 20).await;
        }
        "done"
    });
    assert_eq!(work.await, Some("done"));
    assert!(peer.wait().await.success());
}

async fn a_silent_one_sees_cancel<R: Host>() {
    let (peer, task) = watch::<R>(watchful());
    task.progress();
    task.cancelled().await;
    assert!(task.is_cancelled() && peer.outcome().is_none());
    task.finish(Ending::Cancelled);
    let outcome = peer.wait().await;
    assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Stuck, Some(Step::Cancel)));
}

async fn one_that_ignores_cancel_is_dropped<R: Host>() {
    let (peer, task) = watch::<R>(curt());
    assert_eq!(task.run(|_| pending::<()>()).await, None);
    let outcome = peer.wait().await;
    assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Stuck, Some(Step::Terminate)));
}

async fn a_kill_action_unblocks_a_thread<R: Host>() {
    let ((peer, task), (unblock, blocked)) = (watch::<R>(curt()), channel());
    task.clone().on_kill(move || unblock.send("killed").unwrap());
    let thread = thread::spawn(move || (blocked.recv(), drop(task)));
    assert_eq!(peer.wait().await.last_step(), Some(Step::Terminate));
    assert_eq!(thread.join().unwrap().0, Ok("killed"));
}

async fn one_that_cannot_be_ended_is_given_up<R: Host>() {
    let (peer, task) = watch::<R>(curt().grace(MOMENT).kill_wait(MOMENT));
    task.clone().on_kill(|| panic!("on purpose"));
    assert_eq!(peer.wait().await.last_step(), Some(Step::GiveUp));
    let (ran, late) = channel();
    task.on_kill(move || ran.send(()).unwrap());
    late.try_recv().unwrap();
}

async fn one_that_vanishes_is_dead<R: Host>() {
    let (peer, task) = watch::<R>(patient());
    assert!(misuse(peer.snapshot().await).contains("only a child"));
    drop(task);
    let outcome = peer.wait().await;
    assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Dead, None));
}

async fn many_take_no_descriptor_and_a_drain_cancels_them_all<R: Host>() {
    let (supervisor, policy) = (supervisor::<R>(), patient().build().unwrap());
    let before = open_descriptors();
    let all: Vec<_> = (0..2000).map(|_| supervisor.watch_task(&policy).unwrap()).collect();
    assert_eq!(open_descriptors(), before);
    let drained = supervisor.drain(PATIENCE);
    for (peer, task) in all {
        task.cancelled().await;
        drop(task);
        assert_eq!(peer.wait().await.cause(), Cause::Cancelled);
    }
    drained.await;
    assert!(matches!(supervisor.watch_task(&policy), Err(Error::Draining)));
}

async fn one_that_has_finished_is_not_cancelled_by_a_later_stop_or_drain<R: Host>() {
    for drains in [false, true] {
        let supervisor = supervisor::<R>();
        let (peer, task) = supervisor.watch_task(&patient().build().unwrap()).unwrap();
        task.finish(Ending::Completed);
        if drains {
            supervisor.drain(PATIENCE).await;
        } else {
            peer.stop();
        }
        let outcome = peer.wait().await;
        assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Completed, None));
    }
}

everywhere!(
    one_that_reports_outlasts_its_limit_and_completes,
    a_silent_one_sees_cancel,
    one_that_ignores_cancel_is_dropped,
    a_kill_action_unblocks_a_thread,
    one_that_cannot_be_ended_is_given_up,
    one_that_vanishes_is_dead,
    many_take_no_descriptor_and_a_drain_cancels_them_all,
    one_that_has_finished_is_not_cancelled_by_a_later_stop_or_drain,
);
