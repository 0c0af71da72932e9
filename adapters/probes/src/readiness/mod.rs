//! Named probes, run on demand and shared among those who ask.

mod changes;
mod report;
mod runner;

pub use changes::Change;
pub use report::Report;

use std::time::Duration;
use std::{fmt, io};

use tokio::sync::{mpsc, oneshot, watch};
use unwedge_core::health::{self, Role, SettingError};

use self::changes::{Changes, Listener};
use self::runner::{Message, Runner};
use crate::{Probe, background};

/// A fixed set of named probes. Clones share it.
///
/// The probes run on a background thread, so any executor can await [`check`](Self::check). At
/// most one attempt of each is in flight, however many callers wait for it.
#[derive(Clone, Debug)]
pub struct Readiness {
    runner: mpsc::UnboundedSender<Message>,
    latest: watch::Receiver<Report>,
}

/// The probes and limits of a [`Readiness`].
#[derive(Default)]
#[must_use]
pub struct ReadinessBuilder {
    probes: Vec<(String, Role, Probe)>,
    probe_timeout: Option<Duration>,
    deadline: Option<Duration>,
    listener: Option<Listener>,
}

/// Why a [`Readiness`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// A name or a limit was refused.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A thread could not be started.
    #[error("cannot start the probes: {0}")]
    Io(#[from] io::Error),
}

impl Readiness {
    /// Starts with no probes.
    pub fn builder() -> ReadinessBuilder {
        ReadinessBuilder::default()
    }

    /// Runs every probe at once, or joins the attempts in flight, and answers within the deadline.
    /// If this is cancelled, they still run to their end and close their connections.
    pub async fn check(&self) -> Report {
        let (reply, answer) = oneshot::channel();
        let _ = self.runner.send(Message::Request(reply));
        answer.await.unwrap_or_else(|_| Report::unanswered())
    }

    /// Starts the gating probes, and returns at once with whether they last passed. This suits
    /// a caller that comes back regularly and cannot wait, such as a health file's `ready_when`.
    pub fn refresh(&self) -> bool {
        self.runner.send(Message::Refresh).is_ok() && self.latest.borrow().is_ready()
    }

    /// The latest verdicts, with no probe run.
    pub(crate) fn latest(&self) -> Report {
        self.latest.borrow().clone()
    }
}

impl ReadinessBuilder {
    /// Adds a gating probe: the process is not ready while it is unreachable.
    pub fn require(mut self, name: impl Into<String>, probe: Probe) -> Self {
        self.probes.push((name.into(), Role::Gating, probe));
        self
    }

    /// Adds a report-only probe, whose verdict is shown and changes nothing. Choose this for a
    /// dependency that all replicas share, or its failure takes them all out of rotation.
    pub fn optional(mut self, name: impl Into<String>, probe: Probe) -> Self {
        self.probes.push((name.into(), Role::ReportOnly, probe));
        self
    }

    /// Sets how long each probe has. The default is 2 s.
    pub fn probe_timeout(mut self, timeout: Duration) -> Self {
        self.probe_timeout = Some(timeout);
        self
    }

    /// Sets how long a check takes at most. The default is 3 s.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Tells `listener`, and not `tracing`, when a dependency is lost or comes back. It is called
    /// on a thread of its own, and misses changes if it falls far behind.
    pub fn on_change(mut self, listener: impl FnMut(&Change) + Send + 'static) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// Checks the names and limits. No probe runs until somebody asks.
    pub fn build(self) -> Result<Readiness, BuildError> {
        let roles = self.probes.iter().map(|(name, role, _)| (name.clone(), *role));
        let machine = health::Readiness::new(roles, self.probe_timeout, self.deadline)?;
        let probes = self.probes.into_iter().map(|(name, _, probe)| (name.into(), probe));

        let (sender, inbox) = mpsc::unbounded_channel();
        let changes = Changes::start(self.listener)?;
        let (runner, latest) = Runner::new(machine, probes.collect(), changes, &sender);
        background::handle()?.spawn(runner.run(inbox));
        Ok(Readiness { runner: sender, latest })
    }
}

impl fmt::Debug for ReadinessBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadinessBuilder").field("probes", &self.probes).finish_non_exhaustive()
    }
}
