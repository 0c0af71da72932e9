//! Busy workers are left alone, and stuck ones are removed.

use crate::harness::*;
use Health::*;

async fn a_quiet_worker_that_answers_pings_is_busy_and_finishes<R: Host>() {
    let peer = start::<R>(controlled("worker sleep 1.2 result completed done", watchful()));
    let story = follow(&peer).await;
    assert_eq!(story.healths, [Starting, Healthy, Busy, Healthy]);
    assert_eq!(story.steps, []);
    assert!(story.outcome.success());
}

async fn a_frozen_worker_is_stuck_and_removed<R: Host>() {
    let peer = start::<R>(controlled("worker progress 0 1 raise STOP hang", curt()));
    let Story { healths, steps, outcome, .. } = follow(&peer).await;
    assert_eq!(healths.last(), Some(&Stuck));
    assert_eq!(steps, [Step::Cancel, Step::Terminate]);
    assert_eq!(outcome.cause(), Cause::Stuck);
    assert_eq!(outcome.exit(), Some(Exit::Signal(libc::SIGTERM)));
    assert!(outcome.verdict().evidence.since_life >= LIMIT);
    assert_eq!(outcome.snapshot().unwrap().tree()[0].pid(), peer.pid().unwrap());
}

async fn a_worker_that_progresses_for_ever_meets_its_deadline<R: Host>() {
    let policy = curt().deadline(LIMIT * 2);
    let outcome = run::<R>(controlled("worker progress 0.02 2500", policy)).await;
    assert_eq!((outcome.cause(), outcome.verdict().health), (Cause::Deadline, DeadlineExceeded));
    assert!(outcome.verdict().evidence.elapsed >= LIMIT * 2);
}

async fn a_child_that_never_says_hello_ends_at_the_startup_timeout<R: Host>() {
    let outcome = run::<R>(controlled("tick 0.02 2500", patient().startup_timeout(LIMIT))).await;
    assert_eq!(outcome.cause(), Cause::Stuck);
    assert_eq!(outcome.verdict().limit, Some(Limit::StartupTimeout));
}

async fn a_declared_wait_excuses_a_frozen_worker_until_it_ends<R: Host>() {
    let outcome = run::<R>(controlled("worker declare 1 raise STOP hang", curt())).await;
    assert_eq!(outcome.cause(), Cause::Stuck);
    assert!(outcome.verdict().evidence.since_progress.as_millis() >= 1000);
}

/// A wait for a core shows only between samples that are 100 ms apart, and the last two may be as
/// close as a sixth of the pong timeout.
fn sampled() -> PolicyBuilder {
    curt().progress_timeout(LIMIT * 2)
}

async fn a_worker_that_computes_and_answers_no_ping_is_busy<R: Host>() {
    let story = follow(&start::<R>(controlled("hello compute 1.6", sampled()))).await;
    assert!(story.healths.contains(&Busy) && !story.healths.contains(&Stuck), "{story:?}");
    assert!(story.outcome.success());
}

async fn pongs_or_spinning_last_only_until_the_busy_limit<R: Host>() {
    let policy = || sampled().busy_limit(LIMIT * 3);
    let deadlocked = run::<R>(controlled("worker deadlock", policy()));
    let (deadlocked, spinning) = zip(deadlocked, run::<R>(command("compute 30", policy()))).await;
    for outcome in [deadlocked, spinning] {
        assert_eq!(outcome.cause(), Cause::Stuck);
        assert_eq!(outcome.verdict().limit, Some(Limit::BusyLimit));
    }
}

async fn a_worker_with_no_work_is_idle_past_every_limit<R: Host>() {
    let peer = start::<R>(controlled("worker serve", watchful().busy_limit(LIMIT)));
    until_health(&peer, Idle).await;
    sleep(LIMIT * 2).await;
    assert_eq!(peer.health(), Idle);
    peer.stop();
    assert_eq!(ended(&peer).await.cause(), Cause::Cancelled);
}

async fn an_idle_worker_that_is_handed_work_owes_progress<R: Host>() {
    let peer = start::<R>(controlled("worker idle hang", curt().busy_limit(LIMIT)));
    until_health(&peer, Idle).await;
    peer.assign("job").await.unwrap();
    assert_eq!(ended(&peer).await.verdict().limit, Some(Limit::BusyLimit));
}

everywhere!(
    a_quiet_worker_that_answers_pings_is_busy_and_finishes,
    a_frozen_worker_is_stuck_and_removed,
    a_worker_that_progresses_for_ever_meets_its_deadline,
    a_child_that_never_says_hello_ends_at_the_startup_timeout,
    a_declared_wait_excuses_a_frozen_worker_until_it_ends,
    a_worker_that_computes_and_answers_no_ping_is_busy,
    pongs_or_spinning_last_only_until_the_busy_limit,
    a_worker_with_no_work_is_idle_past_every_limit,
    an_idle_worker_that_is_handed_work_owes_progress,
);
