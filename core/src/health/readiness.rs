//! Readiness: named probes, shared among the requests that wait for them.
//!
//! Each probe goes round one cycle, whatever the number of requests:
//!
//! ```text
//! Idle --wanted, and rested--> Running --verdict or timeout--> Closing --ended--> Idle
//! ```
//!
//! A request takes each probe's verdict from the attempt in flight, or else from the next one, and
//! is answered when it has them all or at its deadline. Closing is part of the attempt, so that a
//! dependency never sees two connections from one probe. Its verdict is already known then, so
//! it holds up nobody. Requests cannot be withdrawn: the answer to a cancelled one is thrown away,
//! and the attempt that it started runs to its end.

use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::{SettingError, limit};
use crate::Time;

/// Outlasts one retransmitted SYN, which Linux sends after 1 s.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Leaves room for an attempt that starts late to have its whole timeout.
const DEADLINE: Duration = Duration::from_secs(3);
/// The least time between two starts of one probe. A flood of requests then costs a quick
/// dependency ten connections a second, and no answer comes from a cache.
const REST: Duration = Duration::from_millis(100);

/// Whether a probe has a say in the status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The process is not ready while the dependency is unreachable.
    Gating,
    /// The verdict is shown and changes nothing.
    ReportOnly,
}

/// What a probe found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProbeVerdict {
    /// The dependency answered.
    Ok,
    /// There is nothing to reach, which does not count against readiness.
    NotConfigured,
    /// It could not be resolved, refused, failed or did not answer in time.
    Unreachable,
}

/// One run of one probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    probe: usize,
    serial: u64,
}

/// Names a request until it is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(u64);

/// The verdicts that one request got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    ready: bool,
    verdicts: Vec<ProbeVerdict>,
}

/// What [`Readiness`] wants done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadinessCommand {
    /// Run the probe. Report its verdict, and then its end.
    Start(Attempt),
    /// The attempt overran. Stop it, and report its end.
    Abort(Attempt),
    /// Answer the request.
    Answer(RequestId, Answer),
}

/// Decides when probes run, and what each readiness request is told.
#[derive(Debug)]
pub struct Readiness {
    probes: Vec<Probe>,
    /// In order of arrival, and so of deadline.
    requests: VecDeque<Request>,
    commands: VecDeque<ReadinessCommand>,
    probe_timeout: Duration,
    deadline: Duration,
    now: Time,
    next_request: u64,
}

#[derive(Debug)]
struct Probe {
    name: String,
    role: Role,
    state: State,
    serial: u64,
    rested_at: Time,
    latest: Option<ProbeVerdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle,
    Wanted,
    Running { due: Time },
    Closing,
}

#[derive(Debug)]
struct Request {
    id: RequestId,
    due: Time,
    verdicts: Vec<Option<ProbeVerdict>>,
}

impl Readiness {
    /// Fixes the probes, which are numbered in this order. Each has `probe_timeout` (2 s) and
    /// each request `deadline` (3 s); a default gives way to an explicit value.
    pub fn new(
        probes: impl IntoIterator<Item = (String, Role)>,
        probe_timeout: Option<Duration>,
        deadline: Option<Duration>,
    ) -> Result<Self, SettingError> {
        let timeout = probe_timeout.unwrap_or(PROBE_TIMEOUT.min(deadline.unwrap_or(DEADLINE)));
        let roomy = DEADLINE.max(timeout.saturating_add(DEADLINE - PROBE_TIMEOUT));
        let deadline = deadline.map(|value| limit("readiness deadline", value));
        let deadline = deadline.transpose()?.unwrap_or(roomy);
        if limit("probe timeout", timeout)? > deadline {
            return Err(SettingError::ProbeTimeout { timeout, deadline });
        }

        let mut fixed = Vec::<Probe>::new();
        for (name, role) in probes {
            if name.is_empty() {
                return Err(SettingError::EmptyName);
            }
            if fixed.iter().any(|probe| probe.name == name) {
                return Err(SettingError::RepeatedName(name));
            }
            fixed.push(Probe {
                name,
                role,
                state: State::Idle,
                serial: 0,
                rested_at: Time::ZERO,
                latest: None,
            });
        }
        Ok(Self {
            probes: fixed,
            requests: VecDeque::new(),
            commands: VecDeque::new(),
            probe_timeout: timeout,
            deadline,
            now: Time::ZERO,
            next_request: 0,
        })
    }

    /// Takes a request, which gets exactly one [`ReadinessCommand::Answer`].
    pub fn handle_request(&mut self, now: Time) -> RequestId {
        self.now = self.now.max(now);
        let id = RequestId(self.next_request);
        self.next_request += 1;
        self.requests.push_back(Request {
            id,
            due: self.now + self.deadline,
            verdicts: self.probes.iter_mut().map(Probe::ask).collect(),
        });
        self.handle_timeout(now);
        id
    }

    /// Runs the gating probes with no request waiting, to keep [`Self::was_ready`] current.
    pub fn handle_refresh(&mut self, now: Time) {
        for probe in &mut self.probes {
            if probe.role == Role::Gating {
                probe.ask();
            }
        }
        self.handle_timeout(now);
    }

    /// Takes an attempt's verdict. One that comes after the attempt was aborted is ignored.
    pub fn handle_verdict(&mut self, now: Time, attempt: Attempt, verdict: ProbeVerdict) {
        if let Some(State::Running { .. }) = self.state_of(attempt) {
            self.settle(attempt.probe, verdict);
        }
        self.handle_timeout(now);
    }

    /// An attempt is over, and its connection closed. If it gave no verdict, it failed.
    pub fn handle_end(&mut self, now: Time, attempt: Attempt) {
        self.handle_verdict(now, attempt, ProbeVerdict::Unreachable);
        if self.state_of(attempt) == Some(State::Closing) {
            self.probes[attempt.probe].state = State::Idle;
        }
    }

    /// Does whatever has fallen due.
    pub fn handle_timeout(&mut self, now: Time) {
        self.now = self.now.max(now);
        for index in 0..self.probes.len() {
            self.advance(index);
        }
        let (now, probes, commands) = (self.now, &self.probes, &mut self.commands);
        self.requests.retain(|request| {
            let waits = now < request.due && request.verdicts.contains(&None);
            if !waits {
                commands.push_back(ReadinessCommand::Answer(request.id, request.answer(probes)));
            }
            waits
        });
    }

    /// The next thing to do.
    pub fn poll_command(&mut self) -> Option<ReadinessCommand> {
        self.commands.pop_front()
    }

    /// When [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Time> {
        let probes = self.probes.iter().filter_map(|probe| match probe.state {
            State::Wanted => Some(probe.rested_at),
            State::Running { due } => Some(due),
            State::Idle | State::Closing => None,
        });
        probes.chain(self.requests.front().map(|r| r.due)).min()
    }

    /// The latest verdict of each probe, or `None` for one that has given none yet.
    pub fn latest(&self) -> impl Iterator<Item = Option<ProbeVerdict>> + '_ {
        self.probes.iter().map(|probe| probe.latest)
    }

    /// Whether the latest verdicts make the process ready.
    pub fn was_ready(&self) -> bool {
        self.probes.iter().all(|probe| probe.allows(probe.latest))
    }

    fn state_of(&self, attempt: Attempt) -> Option<State> {
        let probe = self.probes.get(attempt.probe)?;
        (probe.serial == attempt.serial).then_some(probe.state)
    }

    fn advance(&mut self, index: usize) {
        let probe = &mut self.probes[index];
        let attempt = |serial| Attempt { probe: index, serial };
        match probe.state {
            State::Wanted if self.now >= probe.rested_at => {
                probe.serial += 1;
                probe.rested_at = self.now + REST.min(self.deadline / 10);
                let due = self.now + self.probe_timeout;
                probe.state = State::Running { due };
                let start = ReadinessCommand::Start(attempt(probe.serial));
                self.commands.push_back(start);
            }
            State::Running { due } if self.now >= due => {
                let abort = ReadinessCommand::Abort(attempt(probe.serial));
                self.commands.push_back(abort);
                self.settle(index, ProbeVerdict::Unreachable);
            }
            _ => {}
        }
    }

    fn settle(&mut self, index: usize, verdict: ProbeVerdict) {
        self.probes[index].state = State::Closing;
        self.probes[index].latest = Some(verdict);
        for request in &mut self.requests {
            request.verdicts[index].get_or_insert(verdict);
        }
    }
}

impl Probe {
    /// The verdict of the attempt in flight, if it has one. Otherwise makes sure that one comes.
    fn ask(&mut self) -> Option<ProbeVerdict> {
        if self.state == State::Idle {
            self.state = State::Wanted;
        }
        self.latest.filter(|_| self.state == State::Closing)
    }

    fn allows(&self, verdict: Option<ProbeVerdict>) -> bool {
        self.role == Role::ReportOnly || verdict.is_some_and(|v| v != ProbeVerdict::Unreachable)
    }
}

impl Request {
    fn answer(&self, probes: &[Probe]) -> Answer {
        let found = self.verdicts.iter().copied();
        Answer {
            ready: probes.iter().zip(found.clone()).all(|(p, v)| p.allows(v)),
            verdicts: found.map(|verdict| verdict.unwrap_or(ProbeVerdict::Unreachable)).collect(),
        }
    }
}

impl ProbeVerdict {
    /// `ok`, `not_configured` or `unreachable`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::NotConfigured => "not_configured",
            Self::Unreachable => "unreachable",
        }
    }
}

impl Attempt {
    /// The number of the probe to run.
    pub fn probe(self) -> usize {
        self.probe
    }
}

impl Answer {
    /// Whether no gating probe is unreachable.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// Each probe's verdict, by its number.
    pub fn verdicts(&self) -> &[ProbeVerdict] {
        &self.verdicts
    }
}
