//! One peer in the loop, of whatever kind: its requests, the core's commands and its outcome.

use std::sync::Arc;

use tracing::field::display;
use unwedge_core::wire::Frame;
use unwedge_core::{Command, Health, Input, PeerId, PeerKind, Policy, Step, Time, Verdict};

use super::flow::Effort;
use super::inbox::SlotGuard;
use super::kind::{Context, Kind, State};
use super::recording_core::RecordingCore;
use super::source::{Ready, Source};
use crate::handle::{Findings, Mailbox, Request};
use crate::{Error, Event, Outcome, Peer};

pub(crate) struct Session {
    pub policy: Policy,
    pub kind: PeerKind,
    started: Time,
    pub mailbox: Arc<Mailbox>,
    pub peer: Box<dyn Kind>,
    pub state: State,
    /// Last, so that the slot is free only once all else has been closed.
    pub guard: SlotGuard,
}

impl Session {
    /// Hands a new peer to its loop.
    pub fn start(
        guard: SlotGuard,
        policy: Policy,
        kind: PeerKind,
        mailbox: Mailbox,
        peer: Box<dyn Kind>,
    ) -> Result<Peer, Error> {
        mailbox.state().work = policy.is_on_demand().then(Box::default);
        let (shared, handle) = (guard.shared.clone(), Arc::new(mailbox));
        let (started, mailbox, state) = (shared.os.now(), handle.clone(), State::default());
        shared.submit(Self { policy, kind, started, mailbox, peer, state, guard })?;
        Ok(Peer::new(handle))
    }

    pub(super) fn visit<'a>(
        &'a mut self,
        core: &'a mut RecordingCore,
        id: PeerId,
        now: Time,
    ) -> Visit<'a> {
        let Self { peer, mailbox, guard, state, .. } = self;
        Visit { peer: &mut **peer, cx: Context { core, id, now, mailbox, guard, state } }
    }

    /// Closes everything, and only then gives the caller the outcome. Background jobs take over the
    /// slot, and their session is returned.
    pub fn finish(self, id: PeerId, decided: unwedge_core::Outcome) -> Option<Self> {
        let Self { mailbox, mut peer, state, guard, started, policy, .. } = self;
        let (now, mut findings) =
            (guard.shared.os.now(), state.findings.map_or_else(Findings::default, |it| *it));
        findings.duration = now.since(started).max(decided.verdict.evidence.elapsed);
        if let Some(mut link) = mailbox.link() {
            link.close();
        }
        if let Some(mut stdin) = mailbox.stdin() {
            stdin.close();
            findings.stdin_lost = stdin.lost;
        }
        if peer.is_reported() {
            let (cause, exit, survivors) = (decided.cause, decided.exit, findings.survivors.len());
            let (pid, address) = (mailbox.pid, mailbox.address.as_deref().map(display));
            tracing::debug!(peer = %id, pid, address, %cause, ?exit, survivors, "outcome");
        }
        let policy = policy.for_background_jobs().filter(|_| decided.last_step.is_none());
        let jobs =
            policy.and_then(|it| Some((it, peer.continue_as_background(&guard, &mut findings)?)));
        findings.left_background_jobs = jobs.is_some();
        let (jobs, freed) = match jobs {
            Some((policy, mailbox)) => {
                let (kind, mailbox) = (PeerKind::command(), Arc::new(mailbox));
                let state = State { drains: state.drains, ..State::default() };
                (Some(Self { policy, kind, started: now, mailbox, peer, state, guard }), None)
            }
            None => {
                peer.finish(&decided, &mailbox, &mut findings);
                (None, Some(guard))
            }
        };
        mailbox.announce(|state| {
            findings.events_dropped = state.has_dropped();
            state.outcome = Some(Outcome::new(decided, findings));
            state.background = jobs.as_ref().map(|jobs| Peer::new(jobs.mailbox.clone()));
            // Under the lock, so that whoever sees the outcome sees the free slot, and vice versa.
            drop(freed);
        });
        jobs
    }
}

/// A session while it acts.
pub(super) struct Visit<'a> {
    pub peer: &'a mut dyn Kind,
    pub cx: Context<'a>,
}

impl Visit<'_> {
    pub fn service(&mut self, scratch: &mut [u8]) {
        let ready = std::mem::take(&mut self.cx.state.ready);
        self.attend(ready, Effort::Share, scratch);
    }

    /// Applies the requests that were made before the drain that is about to begin.
    pub fn prepare_for_drain(&mut self, drains: u64) {
        self.take_requests();
        self.cx.state.drains = drains;
        self.cx.state.ready.set(Source::Mail);
    }

    pub fn obey(&mut self, command: Command, scratch: &mut [u8]) {
        match command {
            Command::Ping(number) if self.cx.mailbox.link.is_some() => {
                self.send(&Frame::Ping(number))
            }
            Command::Look => self.attend(Ready::ALL, Effort::Look, scratch),
            Command::Verdict(verdict) if self.peer.is_reported() => self.report(verdict),
            Command::Step(step) => self.take_step(step),
            command => self.peer.obey(command, &mut self.cx),
        }
    }

    pub fn give_up(&mut self) {
        self.cx.state.held = Ready::NONE;
        self.peer.give_up(&mut self.cx);
    }

    fn attend(&mut self, mut ready: Ready, effort: Effort, scratch: &mut [u8]) {
        if ready.has(Source::Mail) {
            // An assignment is noted on the link, and a consumer may have made room.
            ready.set(Source::Channel);
            self.take_requests();
        }
        if ready.has(Source::Stdin)
            && let Some(mut stdin) = self.cx.mailbox.stdin()
        {
            stdin.write();
        }
        self.peer.service(ready, effort, &mut self.cx, scratch);
        self.report_back_pressure();
    }

    fn take_requests(&mut self) {
        let Self { peer, cx } = self;
        let requests = cx.mailbox.take_requests(cx.state.drains);
        peer.before_requests(cx);
        for request in requests {
            match request {
                Request::Tell(input) => cx.tell(input),
                Request::Cancel if cx.core.inner.is_stop_requested(cx.id) => {}
                Request::Release if cx.core.inner.is_removing(cx.id) => {}
                Request::Cancel | Request::Release => cx.tell(Input::Stop),
                Request::Work => {
                    let inputs = cx.mailbox.state().work.as_mut().map(|it| it.take_inputs(cx.now));
                    inputs.into_iter().flatten().for_each(|input| cx.tell(input));
                }
                request => peer.request(request, cx),
            }
        }
    }

    fn report_back_pressure(&mut self) {
        let backlog = self.peer.backlog(&mut self.cx);
        self.cx.report_back_pressure(backlog);
    }

    fn send(&self, frame: &Frame) {
        // A channel that has closed is reported by its reader.
        let _ = self.cx.mailbox.link().map(|mut link| link.send(frame));
    }

    fn report(&mut self, verdict: Verdict) {
        let (mailbox, Verdict { health, limit, evidence, .. }) = (self.cx.mailbox, verdict);
        let (peer, pid, limit) = (self.cx.id, mailbox.pid, limit.map(|limit| limit.as_str()));
        let address = mailbox.address.as_deref().map(display);
        if matches!(health, Health::Stuck | Health::DeadlineExceeded) {
            tracing::warn!(%peer, pid, address, %health, limit, ?evidence, "verdict");
        } else {
            tracing::debug!(%peer, pid, address, %health, limit, ?evidence, "verdict");
        }
        let snapshot = self.peer.verdict(verdict, &mut self.cx);
        mailbox.state().health = health;
        if matches!(health, Health::Healthy | Health::Idle | Health::Busy) && !mailbox.state().ready
        {
            mailbox.announce(|state| state.ready = true);
        }
        mailbox.deliver([Event::Verdict { verdict, snapshot }]);
    }

    fn take_step(&mut self, step: Step) {
        let (mailbox, id) = (self.cx.mailbox, self.cx.id);
        if step == Step::Cancel {
            self.send(&Frame::Cancel);
            if let Some(mut stdin) = mailbox.stdin() {
                stdin.finish();
            }
        }
        let signalled = self.peer.step(step, &mut self.cx);
        if step == Step::GiveUp {
            self.give_up();
        }
        self.report_back_pressure();
        if self.peer.is_reported() {
            let (pid, address) = (mailbox.pid, mailbox.address.as_deref().map(display));
            tracing::info!(peer = %id, pid, address, %step, signalled, "step");
            mailbox.deliver([Event::Step { step, cause: self.cx.core.inner.cause(id), signalled }]);
        }
    }
}
