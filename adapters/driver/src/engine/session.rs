//! One peer in the loop: its sources are read into facts, and the core's commands are carried out.

use std::sync::Arc;

use tracing::field::display;
use unwedge_core::stream::{Conclusion, Judge};
use unwedge_core::wire::Frame;
use unwedge_core::{Command, Health, Input, PeerId, PeerKind, Policy, Step, Time, Verdict};

use super::flow::{Effort, Flow};
use super::inbox::SlotGuard;
use super::recording_core::Witness;
use super::source::{Ready, Source};
use crate::handle::mailbox::{Mailbox, Request};
use crate::handle::outcome::Findings;
use crate::peers::child::running::Running;
use crate::peers::connection::remote::Remote;
use crate::peers::control;
use crate::peers::control::{Far, Reader};
use crate::{Error, Event, Outcome, Peer};

pub(crate) struct Session {
    pub policy: Policy,
    pub kind: PeerKind,
    pub ready: Ready,
    /// The sources that we are not reading because the consumer has no room.
    held: Ready,
    /// Whether the core has been told that we hold the peer up.
    blocked: bool,
    /// Whether the ladder has begun, or has been asked for.
    departing: bool,
    /// How many drains the loop has begun. A request that came after a later one waits for it.
    drains: u64,
    started: Time,
    pub mailbox: Arc<Mailbox>,
    reader: Reader,
    body: Body,
    findings: Findings,
    /// Last, so that the place is free only once all else has been closed.
    pub guard: SlotGuard,
}

pub(crate) enum Body {
    Child(Box<Running>),
    Remote(Remote),
}

impl Session {
    /// Hands a new peer to its loop.
    pub fn start(
        guard: SlotGuard,
        policy: Policy,
        kind: PeerKind,
        far: Far,
        mailbox: Mailbox,
        body: Body,
    ) -> Result<Peer, Error> {
        let (shared, mailbox) = (guard.shared.clone(), Arc::new(mailbox));
        shared.submit(Self {
            policy,
            kind,
            ready: Ready::NONE,
            held: Ready::NONE,
            blocked: false,
            departing: false,
            drains: 0,
            started: shared.os.now(),
            mailbox: mailbox.clone(),
            reader: Reader::new(far),
            body,
            findings: Findings::default(),
            guard,
        })?;
        Ok(Peer::new(mailbox))
    }

    pub fn is_connection(&self) -> bool {
        matches!(self.body, Body::Remote(_))
    }

    /// What a journal calls it. A child's arguments may hold secrets, so they are left out.
    pub fn name(&self) -> String {
        match (&self.body, self.mailbox.pid, self.mailbox.address) {
            (Body::Child(child), Some(pid), _) => {
                format!("{}[{pid}]", child.program.as_deref().unwrap_or("child"))
            }
            (_, _, address) => address.map(|address| address.to_string()).unwrap_or_default(),
        }
    }

    pub fn has_work(&self) -> bool {
        self.ready != Ready::NONE
    }

    /// When to service it even if nothing wakes it.
    pub fn alarm(&self) -> Option<Time> {
        let child = match &self.body {
            Body::Child(child) => child.alarm(),
            Body::Remote(_) => None,
        };
        child.into_iter().chain(self.reader.next_keep_alive).min()
    }

    pub fn service(&mut self, witness: &mut Witness<'_>, scratch: &mut [u8]) {
        let ready = std::mem::replace(&mut self.ready, Ready::NONE);
        self.attend(ready, Effort::Share, witness, scratch);
    }

    /// Applies the requests that were made before the drain that is about to begin.
    pub fn prepare_for_drain(&mut self, drains: u64, witness: &mut Witness<'_>) {
        self.take_requests(witness);
        (self.drains, self.departing) = (drains, true);
        self.ready.set(Source::Mail);
    }

    pub fn obey(&mut self, command: Command, witness: &mut Witness<'_>, scratch: &mut [u8]) {
        match command {
            Command::Ping(number) => self.send(&Frame::Ping(number)),
            Command::Look => self.attend(Ready::ALL, Effort::Look, witness, scratch),
            Command::Sample => {
                if let Body::Child(child) = &mut self.body {
                    child.sample(&self.mailbox, witness);
                }
            }
            Command::Inspect => {
                if let Body::Child(child) = &mut self.body {
                    child.inspect(witness);
                }
            }
            Command::Probe => {
                if let Body::Child(child) = &self.body {
                    let dialect = child.readers[0].stream().and_then(Judge::built_in);
                    self.mailbox.deliver([Event::Probe { dialect }]);
                }
            }
            Command::Verdict(verdict) => self.report(verdict, witness),
            Command::Step(step) => self.take_step(step, witness),
            _ => {}
        }
    }

    fn attend(
        &mut self,
        mut ready: Ready,
        effort: Effort,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) {
        if ready.has(Source::Mail) {
            // An assignment is noted on the link, and a consumer may have made room.
            ready.set(Source::Channel);
            self.take_requests(witness);
        }
        if ready.has(Source::Stdin)
            && let Some(mut stdin) = self.mailbox.stdin()
        {
            stdin.write();
        }
        self.reader.thorough |= ready.has(Source::HangUp);
        self.read(ready, effort, witness, scratch);
        match &mut self.body {
            Body::Remote(remote) => remote.check(witness),
            Body::Child(child) => {
                child.check_helpers(ready, effort, &self.mailbox, witness);
                if ready.has(Source::Process) || ready.has(Source::Alarm) {
                    self.take_census(effort, witness, scratch);
                }
            }
        }
        self.report_back_pressure(witness);
    }

    fn take_requests(&mut self, witness: &mut Witness<'_>) {
        for request in self.mailbox.take_requests(self.drains) {
            match (request, &mut self.body) {
                (Request::Tell(input), _) => {
                    self.departing |= matches!(input, Input::Stop | Input::Kill);
                    witness.tell(input);
                }
                (Request::Release, _) if self.departing => {}
                (Request::Release, _) => witness.tell(Input::Stop),
                (Request::Signal(signal), Body::Child(child)) => child.signal(signal),
                (Request::SignalGroup(signal), Body::Child(child)) => child.signal_group(signal),
                (Request::SignalTree(signal), Body::Child(child)) => {
                    child.signal_tree(signal, witness.now);
                }
                (Request::Close(which), Body::Child(child)) => {
                    child.readers[which as usize].close(witness);
                }
                (Request::Recheck, _) => self.ready.set(Source::Process),
                (_, Body::Remote(_)) => {}
            }
        }
    }

    /// Reads the sources that are ready, and those that were held.
    fn read(
        &mut self,
        mut ready: Ready,
        effort: Effort,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) {
        ready.add(std::mem::replace(&mut self.held, Ready::NONE));
        for source in [Source::Stdout, Source::Stderr, Source::Notify, Source::Channel] {
            let flow = match &mut self.body {
                _ if !ready.has(source) => continue,
                _ if source == Source::Channel => {
                    self.reader.pump(effort, &self.mailbox, &mut self.findings, witness, scratch)
                }
                Body::Child(child) => child.pump(source, effort, &self.mailbox, witness, scratch),
                Body::Remote(_) => continue,
            };
            match flow {
                Flow::Drained => {}
                Flow::More => self.ready.set(source),
                Flow::Held => self.held.set(source),
            }
        }
    }

    /// Reports the child's exit, and the end of its tree, but only after all that they wrote.
    fn take_census(&mut self, effort: Effort, witness: &mut Witness<'_>, scratch: &mut [u8]) {
        let Body::Child(child) = &mut self.body else { return };
        let Some(news) = child.status(effort, &self.mailbox, &mut self.findings, witness, scratch)
        else {
            return;
        };
        self.read(Ready::ALL, Effort::Last, witness, scratch);
        let leftovers = matches!(news, Input::Exited { leftovers: true, .. });
        let over = !leftovers || (self.policy.keeps_leftovers() && !self.departing);
        if over && let Body::Child(child) = &mut self.body {
            child.stop_reading(leftovers, witness);
        }
        self.report_back_pressure(witness);
        witness.tell(news);
        if over && let Some(mut link) = self.mailbox.link() {
            control::close(&mut link, &mut self.findings, witness);
        }
    }

    fn report_back_pressure(&mut self, witness: &mut Witness<'_>) {
        let (behind, wrote) = match &mut self.body {
            Body::Child(child) => child.delivery(witness),
            Body::Remote(_) => (false, false),
        };
        let blocked = behind || self.held != Ready::NONE;
        let moved = blocked && (std::mem::take(&mut self.mailbox.state().moved) || wrote);
        if std::mem::replace(&mut self.blocked, blocked) != blocked || moved {
            witness.tell(if blocked { Input::Blocked } else { Input::Unblocked });
        }
    }

    fn send(&self, frame: &Frame) {
        // A channel that has closed is reported by its reader.
        let _ = self.mailbox.link().map(|mut link| link.send(frame));
    }

    fn report(&mut self, verdict: Verdict, witness: &Witness<'_>) {
        if self.reader.far == Far::Supervisor {
            return;
        }
        let Verdict { health, limit, evidence, .. } = verdict;
        let (peer, pid, limit) = (witness.id, self.mailbox.pid, limit.map(|limit| limit.as_str()));
        let address = self.mailbox.address.map(display);
        let mut snapshot = None;
        if let Body::Child(child) = &mut self.body {
            child.handle_health(health);
        }
        if matches!(health, Health::Stuck | Health::DeadlineExceeded) {
            tracing::warn!(%peer, pid, address, %health, limit, ?evidence, "verdict");
            if let Body::Child(child) = &mut self.body {
                snapshot = Some(child.convicted(verdict, witness.now));
                self.findings.snapshot.clone_from(&snapshot);
            }
        } else {
            tracing::debug!(%peer, pid, address, %health, limit, ?evidence, "verdict");
        }
        self.mailbox.state().health = health;
        self.mailbox.deliver([Event::Verdict { verdict, snapshot }]);
    }

    fn take_step(&mut self, step: Step, witness: &mut Witness<'_>) {
        self.departing = true;
        if step == Step::Cancel {
            self.send(&Frame::Cancel);
            if let Some(mut stdin) = self.mailbox.stdin() {
                stdin.finish();
            }
        }
        let mut signalled = 0;
        match &mut self.body {
            Body::Child(child) => {
                signalled = child.take_step(step, &self.guard, &self.mailbox, witness);
                self.ready.set(Source::Process);
            }
            Body::Remote(remote) if step >= Step::Terminate => {
                if let Some(mut link) = self.mailbox.link() {
                    link.close();
                }
                (self.held, self.reader.next_keep_alive) = (Ready::NONE, None);
                remote.remove(&self.guard, witness);
            }
            Body::Remote(_) if step == Step::Dump => witness.tell(Input::Dumped),
            Body::Remote(_) => {}
        }
        if step == Step::GiveUp {
            self.note_survivors(witness.now);
        }
        self.report_back_pressure(witness);
        if self.reader.far == Far::Worker {
            let (pid, address) = (self.mailbox.pid, self.mailbox.address.map(display));
            tracing::info!(peer = %witness.id, pid, address, %step, signalled, "step");
            self.mailbox.deliver([Event::Step { step, cause: witness.cause(), signalled }]);
        }
    }

    /// Names the survivors, and stops listening to them.
    pub fn note_survivors(&mut self, now: Time) {
        self.held = Ready::NONE;
        if let Body::Child(child) = &mut self.body {
            self.findings.survivors = child.give_up(now);
        }
    }

    /// Closes everything, and only then gives the caller the outcome.
    pub fn finish(self: Box<Self>, peer: PeerId, decided: unwedge_core::Outcome) {
        let Self { mailbox, body, mut findings, guard, reader, started, .. } = *self;
        findings.duration =
            guard.shared.os.now().since(started).max(decided.verdict.evidence.elapsed);
        if let Some(mut link) = mailbox.link() {
            link.close();
        }
        if let Some(mut stdin) = mailbox.stdin() {
            stdin.close();
            findings.stdin_lost = stdin.lost;
        }
        if let Body::Child(child) = body {
            findings.stream =
                child.readers[0].stream().map(|judge| Conclusion::new(&decided, judge));
            child.finish(&mailbox, &mut findings);
        }
        if reader.far == Far::Worker {
            let (cause, exit, survivors) = (decided.cause, decided.exit, findings.survivors.len());
            let (pid, address) = (mailbox.pid, mailbox.address.map(display));
            tracing::debug!(%peer, pid, address, %cause, ?exit, survivors, "outcome");
        }
        mailbox.announce(|state| {
            findings.events_dropped = state.dropped;
            state.outcome = Some(Outcome::new(decided, findings));
            // Under the lock, so that whoever sees the outcome sees the free place, and vice versa.
            drop(guard);
        });
    }
}
