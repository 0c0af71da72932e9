//! A worker notices that its supervisor has gone away or silent, and only then.

use crate::harness::*;

async fn a_supervisor_that_closes_is_gone<R: Host>() {
    let (ours, raw) = Raw::pair::<R>();
    let worker = Worker::<R>::connect(ours).unwrap();
    raw.send(HELLO);
    drop(raw);
    assert_eq!(worker.cancelled().await, CancelReason::SupervisorGone);
    assert_eq!(worker.receive().await, None);
    assert!(matches!(worker.send("anyone?").await, Err(Error::Closed)));
}

async fn a_supervisor_that_answers_nothing_is_silent<R: Host>() {
    let (ours, raw) = Raw::pair::<R>();
    raw.send(HELLO);
    let worker = Worker::<R>::with_timeout(ours, Some(LIMIT)).unwrap();
    assert!(matches!(worker.finish(Ending::Completed, "unheard").await, Err(Error::Closed)));
    assert_eq!(worker.cancelled().await, CancelReason::SupervisorSilent);
}

async fn a_supervisor_that_has_stopped_reading_is_neither<R: Host>() {
    let [ours, theirs] = R::in_memory();
    let peer = supervisor::<R>().attach(ours, &watchful().build().unwrap()).unwrap();
    let _reader = peer.events();
    let worker = Worker::<R>::with_timeout(theirs, Some(LIMIT * 2)).unwrap();
    worker.send(noise(300_000)).await.unwrap();
    assert_eq!(within(LIMIT * 3, worker.cancelled()).await, None);
    let (finished, story) = zip(worker.finish(Ending::Completed, ""), follow(&peer)).await;
    assert!(finished.is_ok() && story.outcome.success(), "{finished:?}");
}

async fn a_dropped_worker_is_dead_to_its_supervisor<R: Host>() {
    let [ours, theirs] = R::in_memory();
    let peer = supervisor::<R>().attach(ours, &Policy::default()).unwrap();
    let worker = Worker::<R>::connect(theirs).unwrap();
    until_health(&peer, Health::Healthy).await;
    drop(worker);
    assert_eq!(ended(&peer).await.cause(), Cause::Dead);
}

async fn a_process_with_no_channel_is_told_how_to_get_one<R: Host>() {
    let error = Worker::<R>::inherit().unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    assert!(error.to_string().contains("UNWEDGE_CONTROL_FD"));
}

everywhere!(
    a_supervisor_that_closes_is_gone,
    a_supervisor_that_answers_nothing_is_silent,
    a_supervisor_that_has_stopped_reading_is_neither,
    a_dropped_worker_is_dead_to_its_supervisor,
    a_process_with_no_channel_is_told_how_to_get_one,
);
