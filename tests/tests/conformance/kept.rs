//! A child that is kept running from a factory.

use std::time::{Duration, Instant};

use unwedge_driver::restart::*;

use crate::harness::*;

fn promptly(when: When) -> RestartPolicyBuilder {
    RestartPolicy::builder(when).backoff(MOMENT / 10)
}

fn keep<R: Host>(
    restart: RestartPolicyBuilder,
    factory: impl FnMut(u64) -> Command + Send + 'static,
) -> KeptChild {
    supervisor::<R>().keep_running(&restart.build().unwrap(), factory).unwrap()
}

async fn next_end(child: &KeptChild) -> (Outcome, Action) {
    loop {
        if let RestartEvent::Ended { outcome, next, .. } = child.next().await.unwrap() {
            return (outcome, next);
        }
    }
}

async fn a_stuck_tree_is_gone_before_the_next_attempt_starts<R: Host>() {
    let tether = Tether::new();
    let child = keep::<R>(promptly(When::Stuck), move |attempt| {
        if attempt == 1 {
            let policy = watchful().grace(MOMENT);
            return command(&format!("{tether} ignore TERM fork [ hang ] say up hang"), policy);
        }
        tether.assert_free();
        command("print-variable UNWEDGE_ATTEMPT", patient())
    });
    let summary = child.wait().await;
    assert_eq!((summary.attempts(), summary.finish()), (2, Finish::NotCovered), "{summary}");
    assert_eq!(summary.outcome().unwrap().stdout().text(), "2\n");

    let (first, next) = next_end(&child).await;
    assert!(first.cause() == Cause::Stuck && matches!(next, Action::Restart { .. }));
    assert!(next_end(&child).await.0.success() && child.next().await.is_none());
}

async fn a_crash_loop_backs_off_and_ends<R: Host>() {
    let start = Instant::now();
    let restart = promptly(When::Failure).backoff(MOMENT).crash_loop(3);
    let summary = keep::<R>(restart, |_| command("exit 4", patient())).wait().await;
    assert!(start.elapsed() >= MOMENT * 3);
    assert_eq!((summary.attempts(), summary.finish()), (3, Finish::CrashLoop));
    assert_eq!(summary.outcome().unwrap().exit(), Some(Exit::Code(4)));
}

async fn a_stop_ends_the_running_attempt_and_the_series<R: Host>() {
    let child = keep::<R>(promptly(When::Always), |attempt| {
        controlled(if attempt == 1 { "exit 1" } else { "worker serve" }, patient())
    });
    next_end(&child).await;
    let peer = child.running().await.unwrap();
    until_health(&peer, Health::Idle).await;
    child.stop();
    let summary = child.wait().await;
    assert_eq!((summary.attempts(), summary.finish()), (2, Finish::Stopped));
    assert_eq!(ended(&peer).await.cause(), Cause::Cancelled);
    assert!(child.current().is_none() && child.running().await.is_none());
}

async fn a_stop_or_a_drain_ends_the_wait_between_attempts<R: Host>() {
    let restart = promptly(When::Always).backoff(Duration::from_secs(3600)).build().unwrap();
    for drains in [false, true] {
        let supervisor = supervisor::<R>();
        let child = supervisor.keep_running(&restart, |_| command("exit 1", patient())).unwrap();
        next_end(&child).await;
        if drains {
            supervisor.drain(PATIENCE).await;
        } else {
            child.stop();
        }
        let summary = child.wait().await;
        assert_eq!((summary.attempts(), summary.finish()), (1, Finish::Stopped));
    }
}

async fn dropping_it_stops_it_whoever_holds_the_attempt<R: Host>() {
    let child = keep::<R>(promptly(When::Always), |_| command("hang", patient()));
    let peer = child.current().unwrap();
    drop(child);
    assert_eq!(ended(&peer).await.cause(), Cause::Cancelled);
}

async fn streamed_output_waits_for_a_late_reader<R: Host>() {
    let flood = |_| command("flood 2 0", patient()).stdout(Output::stream());
    let child = keep::<R>(promptly(When::Always).max_restarts(1), flood);
    let mut lengths = Vec::new();
    while let Some(event) = child.next().await {
        if let RestartEvent::Started { peer, .. } = event {
            until("it is held up", || internal::buffered(&peer) >= 256 * 1024).await;
            lengths.push(follow(&peer).await.stdout.len());
        }
    }
    assert_eq!((lengths, child.wait().await.finish()), (vec![2 << 20; 2], Finish::MaxRestarts));
}

async fn leftovers_that_are_kept_end_the_series<R: Host>() {
    let folder = tempfile::tempdir().unwrap();
    let gate = folder.path().join("gate");
    let script = format!("fork [ close 1 close 2 await-file {} ] exit 1", gate.display());
    let factory = move |_| command(&script, patient().keep_leftovers(true));
    let summary = keep::<R>(promptly(When::Failure), factory).wait().await;
    std::fs::write(gate, "").unwrap();
    assert_eq!((summary.attempts(), summary.finish()), (1, Finish::Survivors));
    let leftover = summary.outcome().unwrap().leftovers()[0];
    until("the leftover has gone", || unwedge_tests::is_gone(leftover)).await;
}

async fn what_cannot_be_started_is_not_retried_for_ever<R: Host>() {
    let (restart, missing) = (promptly(When::Always), |_| Command::new("/no/such/program"));
    let refused = supervisor::<R>().keep_running(&restart.clone().build().unwrap(), missing);
    assert!(matches!(refused, Err(Error::Exec { .. })));

    let child = keep::<R>(restart, move |attempt| match attempt {
        1 => command("", patient()),
        2 => panic!("a factory's panic is a failed start"),
        _ => missing(attempt),
    });
    let summary = child.wait().await;
    assert_eq!((summary.attempts(), summary.finish()), (4, Finish::CannotStart));
    assert!(!summary.success() && matches!(summary.start_error(), Some(Error::Exec { .. })));
}

async fn only_background_jobs_that_remain_end_the_series<R: Host>() {
    let factory = |_| shell("sleep 0.05 & exit 1", patient().keep_background_jobs(true));
    let child = keep::<R>(promptly(When::Failure).max_restarts(0), factory);
    let Some(RestartEvent::Started { peer, .. }) = child.next().await else { panic!("no start") };
    let finish = child.wait().await.finish();
    // Only on a very busy machine does that job outlast the wait for leftovers.
    assert_eq!(finish == Finish::Survivors, peer.take_background_jobs().is_some());

    let factory = |_| shell("sleep 50 & exit 1", patient().keep_background_jobs(true));
    let summary = keep::<R>(promptly(When::Failure), factory).wait().await;
    assert_eq!((summary.attempts(), summary.finish()), (1, Finish::Survivors));
}

everywhere!(
    a_stuck_tree_is_gone_before_the_next_attempt_starts,
    a_crash_loop_backs_off_and_ends,
    a_stop_ends_the_running_attempt_and_the_series,
    a_stop_or_a_drain_ends_the_wait_between_attempts,
    dropping_it_stops_it_whoever_holds_the_attempt,
    streamed_output_waits_for_a_late_reader,
    leftovers_that_are_kept_end_the_series,
    what_cannot_be_started_is_not_retried_for_ever,
    only_background_jobs_that_remain_end_the_series,
);

#[test]
fn on_threads_each_decision_is_journaled() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let journal = journal::Journal::open(&path).unwrap();
    let supervisor = blocking::Supervisor::builder().journal(&journal).build().unwrap();
    let restart = promptly(When::Failure).max_restarts(2).build().unwrap();
    let child = supervisor.keep_running(&restart, |_| command("exit 1", patient())).unwrap();
    assert_eq!(blocking::block_on(child.wait()).finish(), Finish::MaxRestarts);
    journal.flush(PATIENCE).unwrap();
    let mut replay = journal::Replay::new();
    let mut decisions = Vec::new();
    for record in journal::Records::open(&path, journal::Mode::Delta).unwrap() {
        decisions.extend(replay.handle(&record.unwrap()).filter_map(|entry| match entry.fact {
            journal::Fact::Restart(decision) => Some(decision.action()),
            _ => None,
        }));
    }
    let last = Action::Finish(Finish::MaxRestarts);
    assert!(
        matches!(decisions[..], [Action::Restart { .. }, Action::Restart { .. }, it] if it == last)
    );
}
