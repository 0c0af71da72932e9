//! What a task that starts children by itself needs of its supervisor and its runtime.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_timer::Delay;
use unwedge_core::restart::{AttemptEnd, Decision};
use unwedge_core::{Policy, Time};

use super::blocking::Threads;
use super::runtime::{Runtime, Timer};
use crate::engine::Shared;
use crate::handle::{Protocol, Ticket};
use crate::{Command, Error, Outcome, Peer, Supervisor, lock};

/// Timers stop during suspend, so this is the most by which a time can be noticed late.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// It keeps the supervisor's loop running, as a clone of the supervisor does.
pub(super) struct Launcher {
    spawn: Box<Spawn>,
    pub shared: Arc<Shared>,
    timer: Box<dyn Timer>,
    set_for: Option<Time>,
    ticket: Ticket,
}

type Spawn = dyn Fn(Command, Option<Box<dyn Protocol>>) -> Result<Peer, Error> + Send;

/// A child that a [`Launcher`] has started.
pub(super) struct Child {
    pub peer: Peer,
    keeps_leftovers: bool,
}

impl Launcher {
    pub fn on_runtime<R: Runtime>(supervisor: &Supervisor<R>) -> Self {
        Self::new(supervisor, supervisor.runtime().timer())
    }

    pub fn on_threads(supervisor: &Supervisor<Threads>) -> Self {
        Self::new(supervisor, Box::<ThreadTimer>::default())
    }

    fn new<R: Send + Sync + 'static>(supervisor: &Supervisor<R>, timer: Box<dyn Timer>) -> Self {
        let (shared, supervisor) = (supervisor.shared().clone(), supervisor.clone());
        let spawn = Box::new(move |command, protocol| supervisor.spawn_with(command, protocol));
        Self { spawn, shared, timer, set_for: None, ticket: Ticket::default() }
    }

    pub fn now(&self) -> Time {
        self.shared.os.now()
    }

    /// A seed for jitter. The clock tells processes apart, and repeats under the simulator.
    pub fn seed(&self) -> u64 {
        self.now().as_nanos()
    }

    /// Starts a child whose control channel speaks `protocol`, or else the native one.
    pub fn spawn(
        &self,
        command: Command,
        protocol: Option<Box<dyn Protocol>>,
    ) -> Result<Child, Error> {
        let keeps_leftovers = command.policy.as_ref().is_some_and(Policy::keeps_leftovers);
        Ok(Child { peer: (self.spawn)(command, protocol)?, keeps_leftovers })
    }

    pub fn record(&self, decision: &Decision) {
        if let Some(journal) = &self.shared.journal {
            journal.record_restart(self.now(), decision);
        }
    }

    /// Whether the supervisor is draining or has stopped.
    pub fn is_closed(&self) -> bool {
        lock(&self.shared.inbox).admits().is_err()
    }

    /// Ready once the supervisor is draining or has stopped.
    pub fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<()> {
        let mut inbox = lock(&self.shared.inbox);
        match inbox.admits() {
            Ok(()) => inbox.acceptors.wait(&mut self.ticket, cx),
            Err(_) => Poll::Ready(()),
        }
    }

    /// Ready at about `time`, or earlier. A timer that is set too early is left alone.
    pub fn poll_sleep(&mut self, time: Option<Time>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(time) = time else { return Poll::Pending };
        if self.set_for.is_none_or(|set| time < set) {
            self.timer.set(time.since(self.now()).min(LONGEST_SLEEP));
            self.set_for = Some(time);
        }
        self.timer.poll(cx).map(|()| self.set_for = None)
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _waker = lock(&self.shared.inbox).acceptors.cancel(&self.ticket);
    }
}

impl Child {
    /// Its end, in which leftovers that were kept count as survivors.
    pub fn end(&self, outcome: &Outcome) -> AttemptEnd {
        let kept = self.keeps_leftovers && outcome.last_step().is_none();
        let remains = kept && !outcome.leftovers().is_empty() || outcome.left_background_jobs();
        let end = AttemptEnd::from(outcome);
        if remains { end.with_survivors() } else { end }
    }
}

/// A timer for when there is no runtime.
#[derive(Default)]
struct ThreadTimer(Option<Delay>);

impl Timer for ThreadTimer {
    fn set(&mut self, after: Duration) {
        self.0 = Some(Delay::new(after));
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Pending, |delay| Pin::new(delay).poll(cx))
    }
}
