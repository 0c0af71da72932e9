//! However a pool ends, every job hears of it and no worker is left.

use std::pin::pin;

use super::*;

async fn a_shutdown_lets_a_running_job_finish_and_fails_the_rest<R: Host>() {
    let (pool, gate) = (pool::<R>(1).start().unwrap(), Scratch::new());
    let begun = running(&pool, format!("await-file {gate}")).await;
    let queued = pool.try_submit("").unwrap();
    let mut shutdown = pin!(pool.shutdown(PATIENCE));
    assert!(matches!(queued.await, Err(JobError::ShutDown)));
    assert!(matches!(pool.run("").await, Err(JobError::ShutDown)));
    assert!(within(MOMENT, shutdown.as_mut()).await.is_none());

    gate.create();
    shutdown.await;
    assert!(is_reaped(pid(begun.await)));
}

async fn a_job_that_outlasts_a_shutdown_is_stopped_and_not_retried<R: Host>() {
    let pool = pool_of::<R>(1, "take-jobs", patient().cancel_grace(MOMENT)).start().unwrap();
    let job = running(&pool, Job::new("hang").retries(5)).await;
    pool.shutdown(MOMENT).await;
    assert_eq!(job.await.unwrap_err().outcome().unwrap().cause(), Cause::Cancelled);
}

async fn a_job_keeps_a_dropped_pool_running_until_it_is_answered<R: Host>() {
    let job = pool::<R>(2).start().unwrap().try_submit("sleep 0.2").unwrap();
    let worker = pid(job.await);
    until("the worker is gone", || is_reaped(worker)).await;
}

async fn a_drain_ends_the_pool_even_between_workers<R: Host>() {
    let supervisor = supervisor::<R>();
    let slow = RestartPolicy::builder(When::Always).backoff(PATIENCE * 9).build().unwrap();
    let pool = supervisor.pool(1, |_| command("take-jobs", patient())).restart(&slow);
    let pool = pool.start().unwrap();
    assert!(matches!(pool.run("exit 1").await, Err(JobError::Lost(_))));
    let queued = pool.try_submit("").unwrap();
    supervisor.drain(PATIENCE).await;
    assert!(matches!(queued.await, Err(JobError::ShutDown)));
    pool.shutdown(PATIENCE).await;
}

async fn a_dropped_driver_fails_every_job<R: Host>() {
    let (supervisor, mut driver) = Supervisor::<R>::builder().build_with_driver().unwrap();
    let pool = supervisor.pool(1, |_| command("take-jobs", patient())).start().unwrap();
    let begun = pool.try_submit("hang").unwrap();
    or(until("a worker has the job", || pool.status().working == 1), &mut driver).await;
    let queued = pool.try_submit("").unwrap();
    drop(driver);
    assert!(matches!(begun.await, Err(JobError::Lost(_))));
    assert!(matches!(queued.await, Err(JobError::ShutDown)));
}

async fn a_long_answer_from_a_cancelled_worker_arrives_whole<R: Host>() {
    let pool = pool::<R>(1).start().unwrap();
    let job = running(&pool, "until-cancelled answer-with 8000000").await;
    pool.shutdown(MOMENT).await;
    assert_eq!(job.await.unwrap().len(), 8_000_000);
}

everywhere!(
    a_shutdown_lets_a_running_job_finish_and_fails_the_rest,
    a_job_that_outlasts_a_shutdown_is_stopped_and_not_retried,
    a_job_keeps_a_dropped_pool_running_until_it_is_answered,
    a_drain_ends_the_pool_even_between_workers,
    a_dropped_driver_fails_every_job,
    a_long_answer_from_a_cancelled_worker_arrives_whole,
);

#[test]
fn a_runtime_that_shuts_down_fails_every_job() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (pool, worker, begun) = runtime.block_on(async {
        let pool = pool::<unwedge_tokio::Tokio>(1).start().unwrap();
        let (worker, begun) = (pid(pool.run("").await), running(&pool, "hang").await);
        (pool, worker, begun)
    });
    let queued = pool.try_submit("").unwrap();
    drop(runtime);
    assert!(blocking::block_on(begun).unwrap_err().may_have_run());
    assert!(matches!(blocking::block_on(queued), Err(JobError::ShutDown)));
    assert!(matches!(pool.try_submit(""), Err(JobError::ShutDown)));
    assert!(is_reaped(worker));
}
