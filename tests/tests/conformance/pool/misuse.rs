//! Bad settings, jobs and workers get errors that name the cause.

use std::time::Duration;

use super::*;

async fn a_setting_that_cannot_work_is_named<R: Host>() {
    let streaming = |_| command("take-jobs", patient()).stdout(Output::stream());
    for (pool, name) in [
        (pool::<R>(0), "workers"),
        (pool::<R>(1).recycle_after(0), "recycle_after"),
        (pool::<R>(1).deadline(Duration::ZERO), "deadline"),
        (pool::<R>(1).queue_timeout(Duration::ZERO), "queue_timeout"),
        (supervisor::<R>().pool(1, streaming), "on_event"),
    ] {
        assert!(matches!(pool.start(), Err(Error::Misuse(why)) if why.contains(name)), "{name}");
    }
}

async fn a_missing_program_fails_the_start_and_leaves_no_other_worker<R: Host>() {
    let factory = |place| match place {
        0 => command("take-jobs", patient()),
        _ => Command::new("/no/such/worker"),
    };
    assert!(matches!(supervisor::<R>().pool(2, factory).start(), Err(Error::Exec { .. })));
}

async fn a_program_that_goes_missing_is_not_retried_for_ever<R: Host>() {
    let mut first = Some(command("take-jobs", patient()));
    let factory = move |_| first.take().unwrap_or_else(|| Command::new("/no/such/worker"));
    let pool = supervisor::<R>().pool(1, factory).start().unwrap();
    assert!(matches!(pool.run("exit 1").await, Err(JobError::Lost(_))));
    let Err(JobError::NoWorkers(why)) = pool.run("").await else { panic!("it found a worker") };
    assert_eq!(why.finish(), Finish::CannotStart);
    assert!(matches!(why.start_error(), Some(Error::Exec { .. })));
}

async fn a_program_that_is_missing_for_a_moment_after_each_recycling_costs_no_job<R: Host>() {
    let mut missing = true;
    let factory = move |_| {
        missing = !missing;
        if missing { Command::new("/no/such/worker") } else { command("take-jobs", patient()) }
    };
    let pool = supervisor::<R>().pool(1, factory).recycle_after(1).restart(&prompt());
    let pool = pool.start().unwrap();
    for _ in 0..5 {
        assert_eq!(pool.run("answer fine").await.unwrap(), "fine");
    }
}

async fn a_job_or_an_answer_that_cannot_be_sent_costs_no_worker<R: Host>() {
    let pool = pool::<R>(1).start().unwrap();
    let worker = pid(pool.run("").await);
    assert!(matches!(pool.run(vec![b' '; 17 << 20]).await, Err(JobError::TooLong)));
    let error = pool.run(format!("answer-with {}", 17 << 20)).await.unwrap_err();
    assert!(error.to_string().contains("the limit is 16777216"), "{error}");
    let hasty = Job::new("").deadline(Duration::ZERO);
    assert!(matches!(pool.run(hasty).await, Err(JobError::ZeroDeadline)));
    assert_eq!(pid(pool.run("").await), worker);
}

async fn a_worker_that_waits_for_messages_is_told_what_to_call<R: Host>() {
    let pool = pool_of::<R>(1, "worker serve", patient()).start().unwrap();
    let error = pool.run("").await.unwrap_err();
    assert!(matches!(error, JobError::NoWorkers(_)) && error.to_string().contains("take_job"));
}

async fn an_answer_to_a_job_that_was_never_sent_reaches_nobody<R: Host>() {
    // Capacity 1, and an answer to job 9.
    let script = "hello wire 00000001002001 sleep 0.2 wire 000000030022090000 hang";
    let error = pool_of::<R>(1, script, patient()).start().unwrap().run("").await.unwrap_err();
    assert!(error.to_string().contains("protocol_error"), "{error}");
}

everywhere!(
    a_setting_that_cannot_work_is_named,
    a_missing_program_fails_the_start_and_leaves_no_other_worker,
    a_program_that_goes_missing_is_not_retried_for_ever,
    a_program_that_is_missing_for_a_moment_after_each_recycling_costs_no_job,
    a_job_or_an_answer_that_cannot_be_sent_costs_no_worker,
    a_worker_that_waits_for_messages_is_told_what_to_call,
    an_answer_to_a_job_that_was_never_sent_reaches_nobody,
);
