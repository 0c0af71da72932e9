//! One request's stream, attempt by attempt, with its probe.
//!
//! Every question of silence is the [`Supervisor`]'s. This adds the judge, the fence between
//! attempts, and the two short waits that follow an ending.

use alloc::collections::VecDeque;
use core::time::Duration;

use super::{Answer, Conclusion, Diagnosis, Finding, Judge, Target};
use crate::{
    Command, Ending, Input, Outcome, PeerId, PeerKind, Policy, Step, Supervisor, Time, Verdict,
};

/// A server's last line ending and its close follow its terminal event at once, but often in
/// another packet. Waiting for them keeps the bytes whole and lets the connection be used again.
const LINGER: Duration = Duration::from_millis(50);

/// Watches a response stream, with no I/O or clock of its own.
///
/// Feed it what arrives, act on [`poll_notice`](Self::poll_notice), and sleep no later than
/// [`poll_timeout`](Self::poll_timeout). Each input names its [`Attempt`], and one that names an
/// earlier attempt is dropped.
///
/// ```
/// use unwedge_core::stream::{BuiltIn, Notice, StreamEnding, Watchdog};
/// use unwedge_core::{Policy, Time};
///
/// let mut now = Time::ZERO;
/// let mut watchdog = Watchdog::new(now, &Policy::default(), BuiltIn::Ollama);
/// let attempt = watchdog.attempt();
/// watchdog.handle_body(now, attempt, br#"{"response":"Hi","done":false}"#);
///
/// // Nothing more arrives.
/// let conclusion = loop {
///     match watchdog.poll_notice() {
///         Some(Notice::Ended(conclusion)) => break conclusion,
///         Some(_) => {}
///         None => {
///             now = watchdog.poll_timeout().expect("a watched stream has a timer");
///             watchdog.handle_timeout(now);
///         }
///     }
/// };
/// assert_eq!(conclusion.ending, StreamEnding::Stalled);
/// assert_eq!(conclusion.verdict.evidence.since_progress.as_secs(), 300);
/// ```
#[derive(Debug)]
pub struct Watchdog {
    policy: Policy,
    probe: Option<(Target, Duration)>,
    attempt: Attempt,
    current: Current,
}

/// Everything that belongs to one attempt, so that nothing of it can reach the next.
#[derive(Debug)]
struct Current {
    supervisor: Supervisor,
    peer: PeerId,
    judge: Judge,
    started: bool,
    /// Whether the body has ended, so that there is nothing to linger for.
    closed: bool,
    linger_until: Option<Time>,
    probe_until: Option<Time>,
    notices: VecDeque<Notice>,
}

/// Names one try at a request, on one [`Watchdog`]. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt(u64);

/// Something to do or to report, always about the current attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The stream's health has changed.
    Verdict(Verdict),
    /// A decision is about to be made. Read whatever has already arrived.
    Look,
    /// Start the probe, and give its answer to [`Watchdog::handle_answer`]. Do not wait for it.
    Probe,
    /// The stream has ended. This comes once.
    Ended(Conclusion),
    /// Drop the connection. This follows `Ended`: at once, or after a terminal event as soon as
    /// the body closes or 50 ms have passed.
    Close,
    /// The probe has answered, or its time is up.
    Probed(Diagnosis),
}

impl Watchdog {
    /// Begins the first attempt. Call this as the request is sent, so that the startup timeout
    /// covers the wait for its headers.
    pub fn new(now: Time, policy: &Policy, judge: impl Into<Judge>) -> Self {
        let current = Current::new(now, policy, judge.into());
        let mut new = Self { policy: policy.clone(), probe: None, attempt: Attempt(0), current };
        new.follow_up(now);
        new
    }

    /// Asks for one probe of `target` on a stall, and waits at most `timeout` for its answer.
    #[must_use]
    pub fn probing(self, target: Target, timeout: Duration) -> Self {
        Self { probe: Some((target, timeout)), ..self }
    }

    /// The current attempt.
    pub fn attempt(&self) -> Attempt {
        self.attempt
    }

    /// Abandons the current attempt, with its notices and its probe, and begins another with
    /// every limit afresh. Only this call does that: whether to retry is the caller's decision.
    pub fn restart(&mut self, now: Time, judge: impl Into<Judge>) -> Attempt {
        self.current = Current::new(now, &self.policy, judge.into());
        self.attempt.0 += 1;
        self.follow_up(now);
        self.attempt
    }

    /// Takes in a fact other than body bytes.
    ///
    /// Headers are [`Input::Start`], a broken connection is [`Input::Eof`], and a consumer that is
    /// behind is [`Input::Blocked`]. For an event or a tunnel frame, pass its
    /// [`input`](crate::wire::Frame::input).
    pub fn handle(&mut self, now: Time, attempt: Attempt, input: Input) {
        if attempt == self.attempt {
            self.current.closed |= matches!(input, Input::Eof | Input::Gone);
            self.current.supervisor.handle(now, self.current.peer, input);
            self.follow_up(now);
        }
    }

    /// Takes in the next piece of the body. The first also stands for the headers.
    pub fn handle_body(&mut self, now: Time, attempt: Attempt, bytes: &[u8]) {
        if attempt == self.attempt
            && let Some(input) = self.current.judge.feed(bytes)
        {
            if !core::mem::replace(&mut self.current.started, true) {
                self.handle(now, attempt, Input::Start);
            }
            self.handle(now, attempt, input);
        }
    }

    /// Takes note that the body has closed cleanly.
    pub fn handle_close(&mut self, now: Time, attempt: Attempt) {
        if attempt == self.attempt {
            self.current.closed = true;
            let input = match self.current.judge.finish() {
                Ending::Truncated => Input::Eof,
                ending => Input::End(ending),
            };
            self.handle(now, attempt, input);
        }
    }

    /// Takes in the probe's answer. One that was not asked for, or is no longer awaited, is
    /// dropped. It is evidence only, and changes nothing about the stream.
    pub fn handle_answer(&mut self, attempt: Attempt, answer: &Answer) {
        if attempt == self.attempt
            && let Some((target, _)) = &self.probe
            && self.current.probe_until.take().is_some()
        {
            self.current.notices.push_back(Notice::Probed(target.diagnose(answer)));
        }
    }

    /// Does whatever has fallen due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Time) {
        let current = &mut self.current;
        current.supervisor.handle_timeout(now);
        if current.probe_until.take_if(|until| now >= *until).is_some() {
            let diagnosis = Diagnosis { finding: Finding::Timeout, error: None };
            current.notices.push_back(Notice::Probed(diagnosis));
        }
        self.follow_up(now);
    }

    /// The next thing to do or to report.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.current.notices.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next.
    pub fn poll_timeout(&self) -> Option<Time> {
        let Current { supervisor, linger_until, probe_until, .. } = &self.current;
        let watch = supervisor.poll_timeout().filter(|_| !supervisor.is_empty());
        [watch, *linger_until, *probe_until].into_iter().flatten().min()
    }

    fn follow_up(&mut self, now: Time) {
        let current = &mut self.current;
        while let Some((peer, command)) = current.supervisor.poll_command() {
            match command {
                Command::Verdict(verdict) => current.notices.push_back(Notice::Verdict(verdict)),
                Command::Look => current.notices.push_back(Notice::Look),
                Command::Probe => {
                    if let (Some((_, timeout)), None) = (&self.probe, current.probe_until) {
                        current.probe_until = Some(now + *timeout);
                        current.notices.push_back(Notice::Probe);
                    }
                }
                // A stream has no stack to dump, and to drop a connection takes no time.
                Command::Step(Step::Dump) => current.supervisor.handle(now, peer, Input::Dumped),
                Command::Step(_) => current.supervisor.handle(now, peer, Input::Gone),
                Command::Outcome(outcome) => current.conclude(now, &outcome),
                _ => {}
            }
        }
        if current.linger_until.take_if(|until| current.closed || now >= *until).is_some() {
            current.notices.push_back(Notice::Close);
        }
    }
}

impl Current {
    fn new(now: Time, policy: &Policy, judge: Judge) -> Self {
        let mut supervisor = Supervisor::new();
        let peer = supervisor.add(now, policy, PeerKind::stream());
        Self {
            peer: peer.expect("a new supervisor has room and is not draining"),
            supervisor,
            judge,
            started: false,
            closed: false,
            linger_until: None,
            probe_until: None,
            notices: VecDeque::new(),
        }
    }

    fn conclude(&mut self, now: Time, outcome: &Outcome) {
        self.notices.push_back(Notice::Ended(Conclusion::new(outcome, &self.judge)));
        self.linger_until = Some(if outcome.last_step.is_none() { now + LINGER } else { now });
    }
}
