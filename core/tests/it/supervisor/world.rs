//! A supervisor on virtual time, with an adapter that records its commands.

use std::collections::BTreeMap;
use std::time::Duration;

pub use unwedge_core::Health::*;
pub use unwedge_core::Step::*;
pub use unwedge_core::{
    Cause, Ending, Exit, Health, Input, Inspection, Limit, PeerId, PeerKind, Policy, PolicyBuilder,
    Sample, Step, Time,
};
use unwedge_core::{Command, Outcome, Supervisor, Verdict};

pub const EXIT: Input = Input::Exited { exit: Exit::Code(0), leftovers: false };
pub const EXIT_WITH_LEFTOVERS: Input = Input::Exited { exit: Exit::Code(0), leftovers: true };
pub const RESULT: Input = Input::End(Ending::Completed);
pub const ONE_CORE: Sample = Sample::new(Duration::from_secs(1), 0, 0);
/// The times of something that did not happen.
pub const NEVER: [f64; 0] = [];

pub fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// Exact for comparison with a literal, which `Duration::as_secs_f64` is not.
pub fn seconds(span: Duration) -> f64 {
    span.as_nanos() as f64 / 1e9
}

/// Progress within 30 s and life within 9 s, so that a peer is asked every 3 s.
pub fn round() -> PolicyBuilder {
    Policy::builder().progress_timeout(secs(30.0)).pong_timeout(secs(9.0))
}

pub struct World {
    pub supervisor: Supervisor,
    pub wakes: u32,
    policy: Policy,
    now: Time,
    peers: BTreeMap<PeerId, Puppet>,
}

#[derive(Default)]
struct Puppet {
    commands: Vec<(f64, Command)>,
    answers_pings: bool,
    /// What it has sent that only a look will find.
    unread: Vec<Input>,
    each_second: Sample,
    used: Sample,
    used_by: Time,
    /// What an inspection finds at a time, if the adapter can make one.
    inspection: Option<fn(f64) -> Inspection>,
}

impl Puppet {
    fn meter(&mut self, now: Time) -> Sample {
        let span = seconds(now.since(std::mem::replace(&mut self.used_by, now)));
        self.used.cpu += self.each_second.cpu.mul_f64(span);
        self.used.read += (self.each_second.read as f64 * span) as u64;
        self.used.written += (self.each_second.written as f64 * span) as u64;
        self.used
    }
}

/// What happens.
impl World {
    pub fn new() -> Self {
        Self::with(Policy::builder())
    }

    pub fn with(policy: PolicyBuilder) -> Self {
        let (supervisor, policy) = (Supervisor::new(), policy.build().unwrap());
        Self { supervisor, wakes: 0, policy, now: Time::ZERO, peers: BTreeMap::new() }
    }

    /// Sets the policy of the peers that are added from now on.
    pub fn use_policy(&mut self, policy: PolicyBuilder) {
        self.policy = policy.build().unwrap();
    }

    pub fn add(&mut self, kind: PeerKind) -> PeerId {
        let peer = self.supervisor.add(self.now, &self.policy, kind).unwrap();
        self.peers.insert(peer, Puppet::default());
        self.obey();
        peer
    }

    /// Adds a peer that announces itself and then answers nothing.
    pub fn add_ready(&mut self, kind: PeerKind) -> PeerId {
        let peer = self.add(kind);
        self.tell(peer, Input::Ready);
        peer
    }

    pub fn add_responsive(&mut self, kind: PeerKind) -> PeerId {
        let peer = self.add_ready(kind);
        self.puppet(peer).answers_pings = true;
        peer
    }

    pub fn freeze(&mut self, peer: PeerId) {
        self.puppet(peer).answers_pings = false;
        self.use_each_second(peer, Sample::default());
    }

    pub fn use_each_second(&mut self, peer: PeerId, rate: Sample) {
        let now = self.now;
        self.puppet(peer).meter(now);
        self.puppet(peer).each_second = rate;
    }

    pub fn find_on_inspection(&mut self, peer: PeerId, totals_at: fn(f64) -> Inspection) {
        self.puppet(peer).inspection = Some(totals_at);
    }

    pub fn leave_unread(&mut self, peer: PeerId, input: Input) {
        self.puppet(peer).unread.push(input);
    }

    pub fn tell(&mut self, peer: PeerId, input: Input) {
        self.supervisor.handle(self.now, peer, input);
        self.obey();
    }

    pub fn tell_all(&mut self, peer: PeerId, inputs: &[Input]) {
        inputs.iter().for_each(|input| self.tell(peer, *input));
    }

    pub fn tell_at(&mut self, time: f64, peer: PeerId, input: Input) {
        self.run_until(time);
        self.tell(peer, input);
    }

    /// Sends `input` after each `period`, for as long as `until` allows.
    pub fn repeat(&mut self, peer: PeerId, input: Input, period: f64, until: f64) {
        while self.now + secs(period) <= Time::ZERO + secs(until) {
            self.run_to(self.now + secs(period));
            self.tell(peer, input);
        }
        self.run_until(until);
    }

    pub fn drain(&mut self, within: f64) {
        self.supervisor.drain(self.now, secs(within));
        self.obey();
    }

    /// Wakes the supervisor whenever it asks, up to and including `time`.
    pub fn run_until(&mut self, time: f64) {
        self.run_to(Time::ZERO + secs(time));
    }

    /// Sets the clock without waking the supervisor.
    pub fn jump_to(&mut self, time: f64) {
        self.now = Time::ZERO + secs(time);
    }

    pub fn wake(&mut self) {
        self.wakes += 1;
        assert!(self.wakes < 10_000, "no story takes this many wake-ups");
        self.supervisor.handle_timeout(self.now);
        self.obey();
    }

    fn run_to(&mut self, end: Time) {
        assert!(end >= self.now, "the story goes backwards");
        let mut at_this_instant = 0;
        while let Some(due) = self.supervisor.poll_timeout().filter(|due| *due <= end) {
            at_this_instant = if due > self.now { 0 } else { at_this_instant + 1 };
            assert!(at_this_instant < 16, "the timer spins");
            self.now = self.now.max(due);
            self.wake();
        }
        self.now = end;
    }

    fn obey(&mut self) {
        let now = self.now;
        while let Some((peer, command)) = self.supervisor.poll_command() {
            let puppet = self.puppet(peer);
            puppet.commands.push((seconds(now.since(Time::ZERO)), command));
            let answers = match command {
                Command::Ping(number) if puppet.answers_pings => vec![Input::Pong(number)],
                Command::Sample => vec![Input::Sample(puppet.meter(now))],
                Command::Inspect => {
                    let found = puppet.inspection.map(|at| at(seconds(now.since(Time::ZERO))));
                    found.map(Input::Inspection).into_iter().collect()
                }
                Command::Look => std::mem::take(&mut puppet.unread),
                _ => Vec::new(),
            };
            answers.into_iter().for_each(|input| self.supervisor.handle(now, peer, input));
        }
    }

    fn puppet(&mut self, peer: PeerId) -> &mut Puppet {
        self.peers.get_mut(&peer).unwrap()
    }
}

/// What the supervisor said, and when.
impl World {
    pub fn verdicts(&self, peer: PeerId) -> Vec<(f64, Health)> {
        self.said(peer, verdict).into_iter().map(|(at, verdict)| (at, verdict.health)).collect()
    }

    pub fn last_verdict(&self, peer: PeerId) -> Verdict {
        self.said(peer, verdict).last().unwrap().1
    }

    /// When the peer was first Stuck, and by which limit.
    pub fn stuck(&self, peer: PeerId) -> Option<(f64, Limit)> {
        let verdicts = self.said(peer, verdict);
        let (at, verdict) = verdicts.iter().find(|(_, verdict)| verdict.health == Stuck)?;
        Some((*at, verdict.limit.unwrap()))
    }

    pub fn steps(&self, peer: PeerId) -> Vec<(f64, Step)> {
        self.said(peer, |command| if let Command::Step(step) = command { Some(step) } else { None })
    }

    pub fn pings(&self, peer: PeerId) -> Vec<(f64, u32)> {
        self.said(peer, |command| if let Command::Ping(n) = command { Some(n) } else { None })
    }

    pub fn samples(&self, peer: PeerId) -> Vec<f64> {
        self.times_of(peer, Command::Sample)
    }

    pub fn inspections(&self, peer: PeerId) -> Vec<f64> {
        self.times_of(peer, Command::Inspect)
    }

    pub fn looks(&self, peer: PeerId) -> Vec<f64> {
        self.times_of(peer, Command::Look)
    }

    pub fn probes(&self, peer: PeerId) -> Vec<f64> {
        self.times_of(peer, Command::Probe)
    }

    pub fn ended(&self, peer: PeerId) -> Option<(f64, Cause)> {
        let outcomes = self.said(peer, outcome);
        assert!(outcomes.len() <= 1, "{outcomes:?}");
        outcomes.first().map(|(at, outcome)| (*at, outcome.cause))
    }

    pub fn outcome(&self, peer: PeerId) -> Outcome {
        self.said(peer, outcome).first().expect("the peer has had no outcome").1
    }

    fn times_of(&self, peer: PeerId, wanted: Command) -> Vec<f64> {
        let said = self.said(peer, |command| (command == wanted).then_some(()));
        said.into_iter().map(|(at, ())| at).collect()
    }

    fn said<T>(&self, peer: PeerId, pick: impl Fn(Command) -> Option<T>) -> Vec<(f64, T)> {
        let commands = self.peers[&peer].commands.iter();
        commands.filter_map(|(at, command)| Some((*at, pick(*command)?))).collect()
    }
}

fn verdict(command: Command) -> Option<Verdict> {
    if let Command::Verdict(verdict) = command { Some(verdict) } else { None }
}

fn outcome(command: Command) -> Option<Outcome> {
    if let Command::Outcome(outcome) = command { Some(outcome) } else { None }
}
