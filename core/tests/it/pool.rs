//! A pool's decisions, at their exact times. A job is a letter, and an outcome a word.

use std::time::Duration;

use unwedge_core::pool::{Command, Dispatcher, Failure, JobId, Report, Settings, Terms};
use unwedge_core::restart::{AttemptEnd, Finish, Reason, RestartPolicy, When};
use unwedge_core::wire::WireError;
use unwedge_core::{Ending, Time};

/// What an adapter did, which takes up each offer at once.
#[derive(Debug, PartialEq)]
enum Did {
    Start(usize),
    Send(usize, u64, char),
    Stop(usize),
    Admit(char),
    Fail(char, Failure<&'static str>),
}
use Did::*;

const ONCE: Terms = Terms { deadline: None, retries: 0, waits: true };
const RETRIED: Terms = Terms { retries: 1, ..ONCE };
const CRASH: AttemptEnd = AttemptEnd::new(Reason::Failed, Duration::ZERO);
const STOPPED: AttemptEnd = AttemptEnd::new(Reason::Stopped, Duration::ZERO);

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Each back-off is exactly a second, and the third crash in a row trips the breaker.
fn settings(workers: usize) -> Settings {
    let restart = RestartPolicy::builder(When::Always).max_backoff(millis(1000)).crash_loop(3);
    let restart = restart.build().unwrap();
    Settings { workers, queue: 2, queue_timeout: None, recycle_after: None, restart }
}

struct Pool {
    inner: Dispatcher<char, &'static str>,
    now: Time,
}

impl Pool {
    fn starting(settings: Settings) -> Self {
        let starts: Vec<_> = (0..settings.workers).map(Start).collect();
        let mut pool = Self { inner: Dispatcher::new(settings, 7), now: Time::ZERO };
        assert_eq!(pool.did(), starts);
        pool
    }

    /// Its one worker has job `a`.
    fn working(settings: Settings, terms: Terms) -> Self {
        let mut pool = Self::starting(settings);
        pool.submit('a', terms);
        assert_eq!(pool.report(0, Report::Capacity(1)), [Send(0, 1, 'a')]);
        pool
    }

    fn submit(&mut self, job: char, terms: Terms) -> JobId {
        self.inner.submit(self.now, job, terms).unwrap().id
    }

    fn report(&mut self, worker: usize, report: Report) -> Vec<Did> {
        self.inner.handle(self.now, worker, report).unwrap();
        self.did()
    }

    fn answer(&mut self, worker: usize, number: u64) -> Option<char> {
        self.inner.handle_answer(worker, number, Ending::Completed).unwrap()
    }

    fn end(&mut self, worker: usize, end: AttemptEnd) -> Vec<Did> {
        self.inner.handle_end(self.now, worker, end, Some("outcome"));
        self.did()
    }

    /// Follows its timer to the next commands, and says how long that took.
    fn wait(&mut self) -> (Duration, Vec<Did>) {
        let start = self.now;
        loop {
            self.now = self.now.max(self.inner.poll_timeout().expect("something is due"));
            self.inner.handle_timeout(self.now);
            let did = self.did();
            if !did.is_empty() {
                return (self.now.since(start), did);
            }
        }
    }

    fn did(&mut self) -> Vec<Did> {
        let mut did = Vec::new();
        while let Some(command) = self.inner.poll_command() {
            did.extend(match command {
                Command::Start(worker) => Some(Start(worker)),
                Command::Offer(worker) => self.take(worker),
                Command::Stop(worker) => Some(Stop(worker)),
                Command::Admit(job) => Some(Admit(job)),
                Command::Fail(job, failure) => Some(Fail(job, failure)),
                Command::Decided(..) => None,
            });
        }
        did
    }

    fn take(&mut self, worker: usize) -> Option<Did> {
        self.inner.take_job(worker).map(|dispatch| Send(worker, dispatch.number, *dispatch.job))
    }
}

#[test]
fn jobs_go_out_in_order() {
    let mut pool = Pool::working(settings(1), ONCE);
    pool.submit('b', ONCE);
    assert_eq!((pool.answer(0, 1), pool.did()), (Some('a'), vec![Send(0, 2, 'b')]));
    assert_eq!((pool.answer(0, 2), pool.did()), (Some('b'), vec![]));
}

#[test]
fn a_worker_owes_work_while_it_sets_up_and_while_it_has_a_job() {
    let mut pool = Pool::starting(settings(1));
    assert!(pool.inner.owes_work(0));
    pool.report(0, Report::Capacity(1));
    assert!(!pool.inner.owes_work(0));
    pool.submit('a', Terms { deadline: Some(millis(500)), ..ONCE });
    assert_eq!(pool.inner.take_job(0).unwrap().deadline, Some(millis(500)));
    assert!(pool.inner.owes_work(0));
    pool.answer(0, 1);
    assert!(!pool.inner.owes_work(0));
}

#[test]
fn an_offer_passes_on_if_its_worker_leaves_and_lapses_if_its_job_goes() {
    let mut pool = Pool::starting(settings(2));
    (0..2).for_each(|worker| assert_eq!(pool.report(worker, Report::Capacity(1)), []));
    let withdrawn = pool.submit('a', ONCE);
    assert_eq!(pool.inner.poll_command(), Some(Command::Offer(1)));
    assert_eq!((pool.inner.withdraw(withdrawn), pool.take(1)), (Some('a'), None));

    pool.submit('b', ONCE);
    assert_eq!((pool.inner.poll_command(), pool.did()), (Some(Command::Offer(1)), vec![]));
    assert_eq!((pool.report(1, Report::Leaving), pool.take(1)), (vec![Send(0, 1, 'b')], None));
}

#[test]
fn a_full_queue_refuses_or_admits_in_turn() {
    let mut pool = Pool::working(Settings { queue: 1, ..settings(1) }, ONCE);
    let [b, ..] = ['b', 'c', 'd'].map(|job| pool.submit(job, ONCE));
    assert_eq!(pool.inner.withdraw(b), Some('b'));
    // The room that this made is for the job that has waited.
    let hasty = pool.inner.submit(pool.now, 'e', Terms { waits: false, ..ONCE });
    assert_eq!((hasty.unwrap_err(), pool.did()), (Failure::QueueFull, vec![Admit('c')]));
    pool.answer(0, 1);
    assert_eq!(pool.did(), [Admit('d'), Send(0, 2, 'c')]);
}

#[test]
fn with_no_queue_a_job_has_room_only_while_a_worker_is_free() {
    let mut pool = Pool::starting(Settings { queue: 0, ..settings(1) });
    let hasty = Terms { waits: false, ..ONCE };
    assert!(pool.inner.submit(pool.now, 'a', hasty).is_err());
    assert_eq!(pool.report(0, Report::Capacity(1)), []);
    pool.submit('b', hasty);
    assert!(pool.inner.submit(pool.now, 'c', hasty).is_err());
    assert_eq!(pool.did(), [Send(0, 1, 'b')]);
}

#[test]
fn the_queue_timeout_covers_the_wait_for_room_and_spares_a_running_job() {
    let settings = Settings { queue: 1, queue_timeout: Some(millis(50)), ..settings(1) };
    let mut pool = Pool::working(settings, ONCE);
    pool.submit('b', ONCE);
    pool.now += millis(20);
    pool.submit('c', ONCE);
    assert_eq!(pool.wait(), (millis(30), vec![Fail('b', Failure::QueueTimeout), Admit('c')]));
    assert_eq!(pool.wait(), (millis(20), vec![Fail('c', Failure::QueueTimeout)]));
    assert_eq!((pool.inner.poll_timeout(), pool.answer(0, 1)), (None, Some('a')));
}

#[test]
fn a_worker_that_is_leaving_may_answer_but_gets_no_more() {
    let mut pool = Pool::working(settings(1), RETRIED);
    pool.submit('b', ONCE);
    assert_eq!(pool.report(0, Report::Leaving), []);
    assert_eq!((pool.answer(0, 1), pool.did()), (Some('a'), vec![]));
    assert_eq!(pool.end(0, CRASH), []);
}

#[test]
fn a_job_that_is_cancelled_with_its_worker_fails_only_at_the_outcome() {
    let mut pool = Pool::working(settings(1), ONCE);
    pool.report(0, Report::Leaving);
    assert_eq!(pool.inner.handle_answer(0, 1, Ending::Cancelled), Ok(None));
    assert_eq!(pool.end(0, CRASH), [Fail('a', Failure::Lost("outcome"))]);
    assert_eq!(pool.wait(), (millis(1000), vec![Start(0)]));
}

#[test]
fn a_job_that_reaches_no_worker_does_not_keep_the_breaker_from_tripping() {
    let mut pool = Pool::working(settings(1), ONCE);
    for _ in 0..2 {
        assert_eq!((pool.report(0, Report::Unreachable), pool.end(0, CRASH)), (vec![], vec![]));
        assert_eq!(pool.wait().1, [Start(0)]);
        assert_eq!(pool.report(0, Report::Capacity(1)), [Send(0, 1, 'a')]);
    }
    pool.report(0, Report::Unreachable);
    assert_eq!(pool.end(0, CRASH), [Fail('a', Failure::NoWorkers(Finish::CrashLoop))]);
}

#[test]
fn an_abandoned_pool_says_which_jobs_were_sent() {
    let mut pool = Pool::working(settings(1), RETRIED);
    pool.submit('b', ONCE);
    pool.inner.abandon();
    assert_eq!(pool.did(), [Fail('b', Failure::ShutDown), Fail('a', Failure::Abandoned)]);
    assert_eq!(pool.answer(0, 1), None);
}

#[test]
fn a_retry_goes_first_and_its_second_loss_is_final() {
    let mut pool = Pool::working(settings(2), RETRIED);
    pool.submit('b', ONCE);
    assert_eq!(pool.end(0, CRASH), []);
    assert_eq!(pool.report(1, Report::Capacity(1)), [Send(1, 1, 'a')]);
    assert_eq!(pool.end(1, CRASH), [Fail('a', Failure::Lost("outcome"))]);
}

#[test]
fn survivors_end_the_slot_and_forbid_a_retry() {
    let mut pool = Pool::working(settings(1), RETRIED);
    pool.submit('b', ONCE);
    let no_workers = Fail('b', Failure::NoWorkers(Finish::Survivors));
    assert_eq!(
        pool.end(0, CRASH.with_survivors()),
        [Fail('a', Failure::Lost("outcome")), no_workers]
    );
    assert!(pool.inner.is_finished());
}

#[test]
fn a_job_that_was_withdrawn_while_it_ran_is_not_retried() {
    let mut pool = Pool::starting(settings(1));
    let id = pool.submit('a', RETRIED);
    pool.report(0, Report::Capacity(1));
    assert_eq!(pool.inner.withdraw(id), None);
    assert_eq!(pool.end(0, CRASH), [Fail('a', Failure::Lost("outcome"))]);
}

#[test]
fn a_job_that_waits_for_its_retry_never_passes_for_one_that_has_not_run() {
    let mut pool = Pool::working(settings(1), RETRIED);
    pool.end(0, CRASH);
    pool.inner.shut_down(pool.now, millis(1));
    assert_eq!(pool.did(), [Fail('a', Failure::Lost("outcome"))]);
    assert!(pool.inner.is_finished());
}

#[test]
fn a_job_that_could_not_be_sent_goes_to_another_worker_or_fails_alone() {
    let mut pool = Pool::working(settings(2), ONCE);
    pool.report(1, Report::Capacity(1));
    assert_eq!(pool.report(0, Report::Unreachable), [Send(1, 1, 'a')]);
    pool.submit('b', ONCE);
    assert_eq!(pool.report(1, Report::TooLong), [Fail('a', Failure::TooLong), Send(1, 1, 'b')]);
}

#[test]
fn a_repeated_answer_is_ignored_and_an_invented_one_is_a_breach() {
    let mut pool = Pool::working(settings(1), ONCE);
    pool.submit('b', ONCE);
    pool.answer(0, 1);
    pool.did();
    assert_eq!((pool.answer(0, 1), pool.did()), (None, vec![]));
    assert_eq!(pool.inner.handle_answer(0, 3, Ending::Completed), Err(WireError::UnknownJob(3)));
}

#[test]
fn idle_is_a_breach_only_before_capacity() {
    let mut pool = Pool::working(settings(2), ONCE);
    assert_eq!(pool.report(0, Report::Idle), []);
    assert_eq!(pool.inner.handle(pool.now, 1, Report::Idle), Err(WireError::TakesNoJobs));
}

#[test]
fn a_recycled_worker_is_replaced_as_soon_as_it_is_gone() {
    let mut pool = Pool::working(Settings { recycle_after: Some(1), ..settings(1) }, ONCE);
    pool.submit('b', ONCE);
    assert_eq!((pool.answer(0, 1), pool.did()), (Some('a'), vec![Stop(0)]));
    assert_eq!(pool.end(0, STOPPED), [Start(0)]);
    assert_eq!(pool.report(0, Report::Capacity(1)), [Send(0, 1, 'b')]);
    assert_eq!(pool.report(0, Report::Capacity(0)), []);
}

#[test]
fn only_three_failed_starts_in_a_row_end_a_slot_whose_workers_are_recycled() {
    let mut pool = Pool::starting(Settings { recycle_after: Some(1), ..settings(1) });
    for job in ['a', 'b', 'c'] {
        pool.submit(job, ONCE);
        assert_eq!(pool.report(0, Report::Capacity(1)), [Send(0, 1, job)]);
        assert_eq!((pool.answer(0, 1), pool.did()), (Some(job), vec![Stop(0)]));
        assert_eq!(pool.end(0, STOPPED), [Start(0)]);
        for _ in 0..2 {
            assert_eq!(pool.end(0, AttemptEnd::NOT_STARTED), []);
            assert_eq!(pool.wait(), (millis(1000), vec![Start(0)]));
        }
    }
    pool.submit('d', ONCE);
    let given_up = Fail('d', Failure::NoWorkers(Finish::CannotStart));
    assert_eq!(pool.end(0, AttemptEnd::NOT_STARTED), [given_up]);
}

#[test]
fn workers_that_leave_before_any_job_trip_the_breaker_even_with_status_0() {
    let mut pool = Pool::starting(settings(1));
    pool.submit('a', ONCE);
    assert_eq!(pool.report(0, Report::Capacity(0)), [Stop(0)]);
    for end in [STOPPED, AttemptEnd::new(Reason::Succeeded, Duration::ZERO)] {
        assert_eq!((pool.end(0, end), pool.wait()), (vec![], (millis(1000), vec![Start(0)])));
    }
    assert_eq!(pool.end(0, CRASH), [Fail('a', Failure::NoWorkers(Finish::CrashLoop))]);
}

#[test]
fn a_shutdown_stops_each_worker_when_it_has_no_job_or_time_is_up() {
    let mut pool = Pool::working(settings(3), ONCE);
    pool.submit('b', RETRIED);
    pool.submit('c', ONCE);
    pool.report(1, Report::Capacity(1));
    pool.inner.shut_down(pool.now, millis(300));
    pool.inner.shut_down(pool.now, millis(900));
    assert_eq!(pool.did(), [Fail('c', Failure::ShutDown), Stop(2)]);
    assert_eq!((pool.answer(0, 1), pool.did()), (Some('a'), vec![Stop(0)]));
    assert_eq!((pool.end(0, STOPPED), pool.end(2, STOPPED)), (vec![], vec![]));
    assert_eq!(pool.wait(), (millis(300), vec![Stop(1)]));
    assert!(!pool.inner.is_finished());
    assert_eq!(pool.end(1, STOPPED), [Fail('b', Failure::Lost("outcome"))]);
    assert!(pool.inner.is_finished());
}
