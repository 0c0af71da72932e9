//! The real pool under faults. What each caller is told is held against what the workers were sent.

mod workers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::or;
use unwedge_driver::pool::{Job, JobError, PoolBuilder};
use unwedge_driver::restart::{RestartPolicy, When};
use unwedge_driver::{Bytes, Command, Pool};
use unwedge_sim::{Cause, Ending, Sim, Supervisor, Sweep};

use crate::seconds;
use workers::{Conduct, Ledger, Plan, factory};

/// How many jobs ended in each way.
type Tally = Arc<Mutex<BTreeMap<&'static str, u64>>>;

#[test]
fn no_job_is_lost_or_answered_twice() {
    sweep(0..300);
}

#[test]
#[ignore = "takes over a minute in an optimised build"]
fn no_job_is_lost_or_answered_twice_in_100_000_seeds() {
    sweep(0..100_000);
    sweep_of_sound_programs(0..100_000);
}

#[test]
fn only_its_own_conduct_costs_a_job_its_answer() {
    sweep_of_sound_programs(0..150);
}

/// With only the machine's faults, each job's result can be predicted exactly.
fn sweep_of_sound_programs(seeds: Range<u64>) {
    Sweep::new(seeds).program_faults(false).run(async |sim, supervisor| {
        let ledger = Ledger::install(&sim);
        let pool = builder(&sim, &supervisor, &ledger, 1 + sim.random(3) as usize);
        let pool = pool.recycle_after(maybe(&sim, 1 + sim.random(3))).start().unwrap();
        let mut jobs = Vec::new();
        for _ in 0..8 {
            let (id, job) = draw_job(&sim, &ledger, &Conduct::CONTAINED);
            jobs.push((id, pool.submit(job).await.unwrap()));
        }
        for (id, job) in jobs {
            let result = job.await;
            check(&ledger, id, &result);
            let conduct = ledger.entries().jobs[id].conduct.clone();
            let first_answer = conduct.iter().position(|run| run.ending().is_some());
            assert_eq!(
                matches!(result, Err(JobError::Lost(_))),
                first_answer.is_none(),
                "{result:?}"
            );
            let runs = first_answer.map_or(conduct.len(), |place| place + 1);
            assert_eq!(ledger.entries().jobs[id].runs.len(), runs, "{conduct:?}: {result:?}");
        }
        pool.shutdown(seconds(1)).await;
        assert_eq!(ledger.entries().violations, [""; 0]);
    });
}

fn sweep(seeds: Range<u64>) {
    let tally = Tally::default();
    Sweep::new(seeds).run(async |sim, supervisor| story(sim, supervisor, tally.clone()).await);
    let tally = tally.lock().unwrap();
    println!("{} jobs: {tally:?}", tally.values().sum::<u64>());
    if std::env::var_os("UNWEDGE_SIM_SEED").is_none() {
        assert_eq!(tally.len(), 10, "some way for a job to end was never reached");
    }
}

/// Callers submit jobs to a pool whose settings the seed chooses, and it may be ended meanwhile.
async fn story(sim: Sim, supervisor: Supervisor, tally: Tally) {
    let ledger = Ledger::install(&sim);
    let (workers, queue) = (1 + sim.random(3) as usize, sim.random(4) as usize);
    let recycle_after = maybe(&sim, 1 + sim.random(3));
    let when = if sim.random(8) == 0 { When::Stuck } else { When::Always };
    let restart = RestartPolicy::builder(when).backoff(millis(&sim, 500)).crash_loop(3);
    let pool = builder(&sim, &supervisor, &ledger, workers)
        .max_queued(queue)
        .queue_timeout(maybe(&sim, seconds(1 + sim.random(20))))
        .recycle_after(recycle_after)
        .restart(&restart.build().unwrap());
    let Ok(pool) = pool.start() else { return all_end(&sim, &supervisor).await };

    let callers = Arc::new(AtomicUsize::new(1 + sim.random(4) as usize));
    for _ in 0..callers.load(Ordering::SeqCst) {
        let caller = Caller { sim: sim.clone(), pool: pool.clone(), ledger: ledger.clone() };
        let (callers, tally, supervisor) = (callers.clone(), tally.clone(), supervisor.clone());
        sim.spawn(async move {
            for _ in 0..=caller.sim.random(4) {
                let end = caller.run_one_job().await;
                *tally.lock().unwrap().entry(end).or_default() += 1;
                // Each worker may have sent a job back, and may be about to take one.
                assert!(caller.pool.status().queued <= queue + 2 * workers);
                assert!(supervisor.peers() <= workers);
            }
            callers.fetch_sub(1, Ordering::SeqCst);
        });
    }
    let interruption = sim.random(6);
    if interruption < 2 {
        sim.sleep(millis(&sim, 8000)).await;
        let within = millis(&sim, 4000);
        if interruption == 0 {
            pool.shutdown(within).await
        } else {
            supervisor.drain(within).await
        }
        assert_eq!(supervisor.peers(), 0);
    }
    // A job that is lost keeps this waiting, and the sweep fails a test that takes a day.
    while callers.load(Ordering::SeqCst) > 0 {
        sim.sleep(seconds(1)).await;
    }
    drop(pool);
    all_end(&sim, &supervisor).await;

    let entries = ledger.entries();
    assert_eq!(entries.violations, [""; 0]);
    assert!(entries.loads.values().all(|jobs| *jobs <= recycle_after.unwrap_or(u64::MAX)));
}

struct Caller {
    sim: Sim,
    pool: Pool,
    ledger: Ledger,
}

impl Caller {
    /// Says how the job ended.
    async fn run_one_job(&self) -> &'static str {
        let Self { sim, pool, ledger } = self;
        sim.sleep(maybe(sim, millis(sim, 1000)).unwrap_or_default()).await;
        let conduct = [&Conduct::CONTAINED[..], &Conduct::SPREADING].concat();
        let (id, job) = draw_job(sim, ledger, &conduct);
        let deadline = maybe(sim, millis(sim, 1500) + Duration::from_millis(1));
        let (job, start) = (job.deadline(deadline), sim.elapsed());
        let result = async {
            match sim.random(3) {
                0 => pool.run(job).await,
                1 => pool.submit(job).await?.await,
                _ => pool.try_submit(job)?.await,
            }
        };
        let result = if sim.random(10) > 0 {
            result.await
        } else {
            let patience = async {
                sim.sleep(millis(sim, 1000)).await;
                None
            };
            let Some(result) = or(async { Some(result.await) }, patience).await else {
                return "withdrawn";
            };
            result
        };
        check(ledger, id, &result);
        match result {
            Ok(answer) if answer.ends_with(b"/1") => "answered",
            Ok(_) => "answered on a retry",
            Err(JobError::Failed(_)) => "failed",
            Err(JobError::Deadline { outcome, .. }) => {
                assert!(deadline.is_some_and(|deadline| sim.elapsed() - start >= deadline));
                assert_eq!(outcome.cause(), Cause::Deadline);
                "past its deadline"
            }
            Err(JobError::Lost(_)) => "its worker ended",
            Err(JobError::QueueFull) => "queue full",
            Err(JobError::QueueTimeout) => "queue timeout",
            Err(JobError::ShutDown) => "shut down",
            Err(JobError::NoWorkers(_)) => "no workers",
            Err(error) => panic!("job {id}: {error}"),
        }
    }
}

/// Holds a job's result against the ledger. Any later run of that job is then a violation.
fn check(ledger: &Ledger, id: usize, result: &Result<Bytes, JobError>) {
    let plan = &mut ledger.entries().jobs[id];
    let runs = plan.runs.len();
    plan.conduct.truncate(runs);
    let (words, ending) = match result {
        Ok(words) => (words, Ending::Completed),
        Err(JobError::Failed(words)) => (words, Ending::Failed),
        Err(error) => return assert!(error.may_have_run() || runs == 0, "job {id} ran: {error}"),
    };
    assert_eq!(*words, format!("{id}/{runs}"), "it is not the answer to this job's last run");
    assert_eq!(plan.conduct[runs - 1].ending(), Some(ending));
}

fn builder(sim: &Sim, supervisor: &Supervisor, ledger: &Ledger, workers: usize) -> PoolBuilder {
    let ledger = ledger.clone();
    let (mut worker, world) = (factory(sim.random(2) == 0), sim.clone());
    // The program goes missing now and then, but never at a slot's first start or twice in a row.
    let mut was_found = vec![false; workers];
    let pool = supervisor.pool(workers, move |slot| {
        was_found[slot] = !was_found[slot] || world.random(4) > 0;
        if was_found[slot] { worker(slot) } else { Command::new("missing") }
    });
    let pool = pool.on_outcome(move |_, outcome| ledger.note_outcome(outcome));
    if sim.random(2) == 0 { pool.on_event(|_, _| {}) } else { pool }
}

/// Half of all runs simply answer, and the rest do one of `others`.
fn draw_job(sim: &Sim, ledger: &Ledger, others: &[Conduct]) -> (usize, Job) {
    let retries = maybe(sim, 1 + sim.random(2) as u32).unwrap_or(0);
    let run = |_| maybe(sim, others[sim.random(others.len() as u64) as usize]);
    let conduct = (0..=retries).map(run).map(|run| run.unwrap_or(Conduct::Answers)).collect();
    let plan = Plan { work: millis(sim, 1000), conduct, runs: Vec::new() };
    let jobs = &mut ledger.entries().jobs;
    jobs.push(plan);
    (jobs.len() - 1, Job::new((jobs.len() - 1).to_string()).retries(retries))
}

async fn all_end(sim: &Sim, supervisor: &Supervisor) {
    while supervisor.peers() > 0 {
        sim.sleep(seconds(1)).await;
    }
}

fn maybe<T>(sim: &Sim, value: T) -> Option<T> {
    (sim.random(2) == 0).then_some(value)
}

fn millis(sim: &Sim, bound: u64) -> Duration {
    Duration::from_millis(sim.random(bound))
}
