//! A pool's settings, their defaults, and its start.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use unwedge_core::pool::{Settings, Terms};
use unwedge_core::restart::{RestartPolicy, When};

use super::state::Shared;
use super::task::{Hooks, Task};
use super::{Owner, Pool};
use crate::api::blocking::Threads;
use crate::api::launcher::Launcher;
use crate::api::runtime::Runtime;
use crate::{Command, Error, Event, Outcome, Peer, Supervisor};

/// Enough to absorb a burst, and few enough that overload is soon pushed back to the callers.
const QUEUE: usize = 1024;
/// Jobs wait while a worker is replaced, so this is shorter than a service's first delay.
const BACKOFF: Duration = Duration::from_millis(100);
/// More than a machine runs, and few enough that their slots can be allocated.
const MOST_WORKERS: usize = 65_536;

impl<R: Runtime> Supervisor<R> {
    /// Describes a [`Pool`] of this many workers, which [`PoolBuilder::start`] starts.
    ///
    /// `factory` describes each worker and each replacement, and must not block. It is given the
    /// worker's slot, from 0, and no two workers have one slot at the same time. The pool adds the
    /// control channel, and holds a worker to its policy's progress limits only while it sets
    /// itself up or has a job.
    pub fn pool(
        &self,
        workers: usize,
        factory: impl FnMut(usize) -> Command + Send + 'static,
    ) -> PoolBuilder {
        PoolBuilder::new(Launcher::on_runtime(self), workers, Box::new(factory))
    }
}

impl Supervisor<Threads> {
    /// Describes a [`Pool`] of this many workers, which a thread of its own replaces.
    ///
    /// `factory` describes each worker and each replacement. It is given the worker's slot, from 0.
    pub fn pool(
        &self,
        workers: usize,
        factory: impl FnMut(usize) -> Command + Send + 'static,
    ) -> PoolBuilder {
        PoolBuilder::new(Launcher::on_threads(self), workers, Box::new(factory))
    }
}

/// Builds a [`Pool`]. Made by [`Supervisor::pool`].
#[must_use = "a pool does nothing until it is started"]
pub struct PoolBuilder {
    launcher: Launcher,
    hooks: Hooks,
    settings: Settings,
    terms: Terms,
}

impl PoolBuilder {
    fn new(
        launcher: Launcher,
        workers: usize,
        factory: Box<dyn FnMut(usize) -> Command + Send>,
    ) -> Self {
        let restart = RestartPolicy::builder(When::Always).backoff(BACKOFF).build();
        let restart = restart.expect("the first delay is under the default for the longest");
        Self {
            launcher,
            hooks: Hooks { factory, on_event: None, on_outcome: None },
            settings: Settings {
                workers,
                queue: QUEUE,
                queue_timeout: None,
                recycle_after: None,
                restart,
            },
            terms: Terms::default(),
        }
    }

    /// How many jobs may wait for a worker. 1,024 by default. With 0, a job has room only while a
    /// worker is free.
    pub fn max_queued(mut self, jobs: usize) -> Self {
        self.settings.queue = jobs;
        self
    }

    /// For how long a job may wait for room and then for a worker, before it fails unrun. Off by
    /// default.
    pub fn queue_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.settings.queue_timeout = limit.into();
        self
    }

    /// The [deadline](super::Job::deadline) of a job that has none of its own. Off by default.
    pub fn deadline(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.terms.deadline = limit.into();
        self
    }

    /// The [retries](super::Job::retries) of a job that has none of its own. 0 by default.
    pub fn retries(mut self, retries: u32) -> Self {
        self.terms.retries = retries;
        self
    }

    /// Replaces each worker once it has answered this many jobs, with no back-off. Off by default.
    pub fn recycle_after(mut self, jobs: impl Into<Option<u64>>) -> Self {
        self.settings.recycle_after = jobs.into();
        self
    }

    /// When a worker that has ended is replaced. Each slot has its own back-off and counts.
    ///
    /// The default is [`When::Always`] with a first delay of 100 ms. A worker that was sent a job
    /// counts as a stable run, so that bad jobs alone never make a crash loop.
    pub fn restart(mut self, restart: &RestartPolicy) -> Self {
        self.settings.restart = restart.clone();
        self
    }

    /// Calls `hook` with each event of each worker, such as a progress note, a message, streamed
    /// output or a verdict. Without one they are discarded. It must not block.
    pub fn on_event(mut self, hook: impl FnMut(&Peer, Event) + Send + 'static) -> Self {
        self.hooks.on_event = Some(Box::new(hook));
        self
    }

    /// Calls `hook` when a worker has ended, whether or not it had a job. It must not block.
    pub fn on_outcome(mut self, hook: impl FnMut(&Peer, &Outcome) + Send + 'static) -> Self {
        self.hooks.on_outcome = Some(Box::new(hook));
        self
    }

    /// Starts the workers. Jobs may be submitted at once, and wait until a worker is ready.
    ///
    /// # Errors
    /// If a setting cannot work, or a worker cannot be started. Any others are then stopped.
    pub fn start(self) -> Result<Pool, Error> {
        self.check().map_err(Error::Misuse)?;
        let Self { launcher, hooks, settings, terms } = self;
        let supervisor = launcher.shared.clone();
        let shared = Arc::new(Shared::new(supervisor.os.clone(), settings, launcher.seed()));
        (supervisor.spawner)(Box::pin(Task::start(launcher, shared.clone(), hooks)?));
        Ok(Pool(Arc::new(Owner { shared, terms })))
    }

    fn check(&self) -> Result<(), &'static str> {
        let Settings { workers, queue_timeout, recycle_after, .. } = self.settings;
        if !(1..=MOST_WORKERS).contains(&workers) {
            Err("a pool must have from 1 to 65,536 workers")
        } else if recycle_after == Some(0) {
            Err("a pool's recycle_after must be more than zero")
        } else if self.terms.deadline == Some(Duration::ZERO) {
            Err("a pool's deadline must be more than zero")
        } else if queue_timeout == Some(Duration::ZERO) {
            Err("a pool's queue_timeout must be more than zero: for no queue, use max_queued(0)")
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
