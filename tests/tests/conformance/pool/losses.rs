//! A job whose worker ends gets that worker's outcome, and the worker is replaced.

use super::*;

async fn a_job_whose_worker_exits_is_run_once<R: Host>() {
    let (pool, runs) = (pool::<R>(1).start().unwrap(), Scratch::new());
    let error = pool.run(format!("tally {runs} exit 3")).await.unwrap_err();
    assert!(matches!(error, JobError::Lost(_)) && error.may_have_run(), "{error}");
    assert_eq!(error.outcome().unwrap().exit(), Some(Exit::Code(3)));
    assert_eq!((pool.run("answer next").await.unwrap(), runs.tally()), ("next".into(), 1));
}

async fn a_job_is_retried_as_often_as_it_asks_and_no_more<R: Host>() {
    let pool = pool::<R>(2).start().unwrap();
    for (retries, succeeds) in [(2, true), (1, false)] {
        let runs = Scratch::new();
        let job = Job::new(format!("tally {runs} unless-tally {runs} 3 [ exit 1 ]"));
        assert_eq!(pool.run(job.retries(retries)).await.is_ok(), succeeds);
        assert_eq!(runs.tally(), u64::from(retries) + 1);
    }
}

async fn a_deadlocked_worker_is_removed_with_its_tree_and_replaced<R: Host>() {
    let pool = pool_of::<R>(1, "take-jobs", curt().busy_limit(LIMIT * 2)).start().unwrap();
    let tether = Tether::new();
    let stuck = pool.try_submit(format!("{tether} fork [ hang ] deadlock")).unwrap();
    let next = pool.try_submit("answer next").unwrap();
    let error = stuck.await.unwrap_err();
    let outcome = error.outcome().unwrap();
    assert_eq!((outcome.cause(), outcome.verdict().limit), (Cause::Stuck, Some(Limit::BusyLimit)));
    tether.assert_free();
    assert_eq!(next.await.unwrap(), "next");
}

async fn a_worker_that_deadlocks_while_it_sets_up_is_replaced_and_costs_no_job<R: Host>() {
    let starts = Scratch::new();
    let script =
        format!("tally {starts} unless-tally {starts} 2 [ worker await-cancel ] take-jobs");
    let pool = pool_of::<R>(1, &script, curt().busy_limit(LIMIT * 4)).start().unwrap();
    assert_eq!((pool.run("answer fine").await.unwrap(), starts.tally()), ("fine".into(), 2));
}

async fn a_job_past_its_deadline_fails_with_evidence<R: Host>() {
    let pool = pool_of::<R>(1, "take-jobs", patient().cancel_grace(MOMENT)).start().unwrap();
    let worker = pid(pool.run("").await);
    let error = pool.run(Job::new("hang").deadline(LIMIT)).await.unwrap_err();
    assert!(error.to_string().contains("its deadline of 400ms"), "{error}");
    let JobError::Deadline { limit: LIMIT, outcome, .. } = error else { panic!("{error}") };
    assert_eq!(outcome.cause(), Cause::Deadline);
    assert_eq!(outcome.snapshot().unwrap().tree()[0].pid(), worker);
    assert!(is_reaped(worker));
    assert_ne!(pid(pool.run("").await), worker);
}

async fn time_in_the_queue_does_not_count_against_a_deadline<R: Host>() {
    let (pool, gate) = (pool::<R>(1).start().unwrap(), Scratch::new());
    let first = running(&pool, format!("await-file {gate}")).await;
    let second = pool.try_submit(Job::new("").deadline(LIMIT * 4)).unwrap();
    sleep(LIMIT * 5).await;
    gate.create();
    assert_eq!(pid(first.await), pid(second.await));
}

async fn an_answer_during_the_ladder_is_still_delivered<R: Host>() {
    let pool = pool::<R>(1).on_event(|worker, event| {
        if matches!(event, Event::Progress(_)) {
            worker.stop();
        }
    });
    let pool = pool.start().unwrap();
    let [late, next] = ["note begun until-cancelled", ""].map(|job| pool.try_submit(job).unwrap());
    assert_ne!(pid(late.await), pid(next.await));
}

async fn a_run_of_bad_jobs_does_not_trip_the_breaker<R: Host>() {
    let pool = pool::<R>(1).start().unwrap();
    for _ in 0..6 {
        assert!(matches!(pool.run("exit 1").await, Err(JobError::Lost(_))));
    }
    assert_eq!(pool.run("answer fine").await.unwrap(), "fine");
}

async fn workers_that_never_get_ready_trip_it_and_fail_the_queue<R: Host>() {
    let starts = Scratch::new();
    let pool = pool_of::<R>(2, &format!("tally {starts} exit 7"), patient()).start().unwrap();
    for _queued_and_then_refused in 0..2 {
        let error = pool.run("").await.unwrap_err();
        assert!(!error.may_have_run());
        let JobError::NoWorkers(why) = error else { panic!("{error}") };
        assert_eq!(why.finish(), Finish::CrashLoop);
        assert_eq!(why.outcome().unwrap().exit(), Some(Exit::Code(7)));
    }
    assert_eq!((starts.tally(), pool.status().given_up), (6, 2));
}

async fn a_deadline_fails_its_job_though_nobody_reads_the_workers_output<R: Host>() {
    let (_unread, pipe) = std::io::pipe().unwrap();
    let policy = patient().cancel_grace(MOMENT).kill_wait(LIMIT * 5);
    let output = move || Output::writer(pipe.try_clone().unwrap());
    let factory = move |_| command("take-jobs", policy.clone()).stdout(output());
    let pool = supervisor::<R>().pool(1, factory).start().unwrap();
    let error = pool.run(Job::new("flood 8 80").deadline(LIMIT * 5)).await.unwrap_err();
    assert!(matches!(error, JobError::Deadline { .. }), "{error}");
}

everywhere!(
    a_job_whose_worker_exits_is_run_once,
    a_job_is_retried_as_often_as_it_asks_and_no_more,
    a_deadlocked_worker_is_removed_with_its_tree_and_replaced,
    a_worker_that_deadlocks_while_it_sets_up_is_replaced_and_costs_no_job,
    a_job_past_its_deadline_fails_with_evidence,
    time_in_the_queue_does_not_count_against_a_deadline,
    an_answer_during_the_ladder_is_still_delivered,
    a_run_of_bad_jobs_does_not_trip_the_breaker,
    workers_that_never_get_ready_trip_it_and_fail_the_queue,
    a_deadline_fails_its_job_though_nobody_reads_the_workers_output,
);
