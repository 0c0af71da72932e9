//! The recorded inputs, judged under other limits.
//!
//! The recorded wake-ups suit the recorded limits, so here each peer is reviewed exactly when it
//! asks to be, and only the recorded absences are unobserved. Policies are made observe-only, so
//! that the timeline goes on to show what a peer did after it would have been removed.

mod subject;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::coalesced::{CoalescedCalls, repeats};
use super::entry::Timeline;
use super::record::{Body, Call, Join, Request, Snapshot};
use super::{Entry, Fact, Record};
use crate::clock::Now;
use crate::ladder::Drain;
use crate::peer::{Next, Peer, Turn};
use crate::time::nanos;
use crate::{Command, Input, Limit, PeerId, Policy, PolicyBuilder, PolicyError, Step, Time};
use subject::Subject;

/// The most inputs that stand in for one peer's repeats in a quiet spell, which lasts at most a second.
const MAX_STAND_INS: u64 = 32;

/// Tells what would have happened under other limits, as far as a delta journal can say.
///
/// A verdict of Stuck or DeadlineExceeded is where the peer would have been removed. Steps are told
/// where the caller had asked for a stop, and as recorded for a peer that outstayed its result or
/// its channel. Nothing is told after Kill. Runs that were recorded in full mode hold no inputs,
/// and give no peers.
pub struct WhatIf {
    change: Box<dyn Fn(PolicyBuilder) -> PolicyBuilder + Send + Sync>,
    now: Now,
    drain: Drain,
    subjects: BTreeMap<PeerId, Subject>,
    timers: BTreeSet<(u64, PeerId)>,
    /// A checkpoint to take the peers from, if inputs turn out to follow it.
    start: Option<Snapshot>,
    in_step: bool,
    records: u64,
    timeline: Timeline,
}

impl WhatIf {
    /// `change` is given the settings that each peer had explicitly, and returns those to try.
    pub fn new(change: impl Fn(PolicyBuilder) -> PolicyBuilder + Send + Sync + 'static) -> Self {
        Self {
            change: Box::new(change),
            now: Now { real: 0, unobserved: 0 },
            drain: Drain::NONE,
            subjects: BTreeMap::new(),
            timers: BTreeSet::new(),
            start: None,
            in_step: false,
            records: 0,
            timeline: Timeline::default(),
        }
    }

    /// Takes the next record, and returns what it adds to the timeline.
    ///
    /// # Errors
    /// If the changed settings of a peer are not valid.
    pub fn handle(
        &mut self,
        record: &Record,
    ) -> Result<impl Iterator<Item = Entry> + use<>, PolicyError> {
        self.records += 1;
        match &record.body {
            Body::Part(_, part) => {
                let join = self.timeline.begin(part, self.now.real);
                self.in_step &= join == Join::Seamless;
                if join == Join::NewRun {
                    self.subjects.clear();
                    self.timers.clear();
                }
            }
            Body::Snapshot(snapshot) if snapshot.complete && self.in_step => {}
            Body::Snapshot(snapshot) => {
                self.now = snapshot.state.now();
                (self.start, self.in_step) = (Some(snapshot.clone()), false);
            }
            Body::Call(call) => self.adopt().and_then(|()| self.call(call))?,
            Body::CoalescedCalls(coalesced) => self.adopt().map(|()| self.coalesced(coalesced))?,
            Body::Closed => self.timeline.tell(self.now.real, None, Fact::Closed),
            // Under other limits the attempt would have ended otherwise.
            Body::Restart(..) => {}
        }
        Ok(core::mem::take(&mut self.timeline.entries).into_iter())
    }

    /// How far the record has come, on the clock of its latest run.
    pub fn time(&self) -> Time {
        Time::from_nanos(self.now.real)
    }

    /// Takes the peers as the recorded run had them at the checkpoint before this record.
    fn adopt(&mut self) -> Result<(), PolicyError> {
        let Some(start) = self.start.take() else { return Ok(()) };
        let (mut known, mut name_of) = (core::mem::take(&mut self.subjects), start.names());
        self.timers.clear();
        (self.drain, self.in_step) = (start.state.drain.unwrap_or(Drain::NONE), true);
        for (id, mut peer) in start.state.live_peers() {
            let recorded = peer.policy.clone();
            peer.policy = self.changed(&recorded)?;
            subject::acquit(&mut peer);
            let name = known.remove(&id).is_none().then(|| name_of(id));
            self.follow(id, name, Subject::new(peer, &recorded));
            self.take_turn(id, |_, _| {});
        }
        known.into_keys().for_each(|id| self.timeline.tell(self.now.real, id, Fact::Lost));
        Ok(())
    }

    fn call(&mut self, call: &Call) -> Result<(), PolicyError> {
        match call.away {
            0 => self.run_until(call.time),
            away => self.come_back(call.time, away),
        }
        let now = self.now;
        match &call.request {
            Request::Add { policy, kind, name } => {
                let Some(id) = call.added() else { return Ok(()) };
                let mut commands = VecDeque::new();
                let mut turn = Turn { now, drain: self.drain, id, commands: &mut commands };
                let peer = Peer::new(self.changed(policy)?, *kind, &mut turn);
                self.follow(id, Some(name.clone()), Subject::new(peer, policy));
                self.take_turn(id, |_, turn| turn.commands.append(&mut commands));
            }
            &Request::Handle { peer, input } => self.input(peer, input),
            Request::Timeout => self.run_before(now.real.saturating_add(1)),
            &Request::Drain { within } => {
                self.timeline.tell(now.real, None, Fact::Drain(within));
                self.drain = self.drain.sooner(Drain::within(now, nanos(within)));
                for id in self.subjects.keys().copied().collect::<Vec<_>>() {
                    self.take_turn(id, Peer::drain);
                }
            }
        }
        call.commands.iter().for_each(|&(id, command)| self.witness(id, command));
        Ok(())
    }

    fn coalesced(&mut self, coalesced: &CoalescedCalls) {
        let mut inputs = Vec::new();
        for repeat in &coalesced.repeats {
            let gap = repeat.longest_gap.max(repeat.span / MAX_STAND_INS + 1);
            let times = core::iter::successors(Some(repeat.first), |time| time.checked_add(gap));
            let times = times.take_while(|time| *time < repeat.last()).chain([repeat.last()]);
            inputs.extend(times.map(|time| (time, repeat)));
        }
        inputs.sort_by_key(|(time, _)| *time);
        for (time, repeat) in inputs {
            self.run_until(time);
            self.input(repeat.peer, repeat.input);
        }
        self.run_until(coalesced.until);
    }

    fn input(&mut self, id: PeerId, recorded: Input) {
        let Some(subject) = self.subjects.get_mut(&id) else { return };
        if !repeats(recorded) {
            self.timeline.tell(self.now.real, id, Fact::Input(recorded));
        }
        let Some(input) = subject.translate(recorded, self.now.real) else { return };
        let before = subject.peer.watch.last_progress;
        self.take_turn(id, |peer, turn| peer.handle(input, turn));
        if let Some(subject) = self.subjects.get_mut(&id)
            && subject.peer.watch.last_progress != before
        {
            subject.made_progress();
        }
    }

    fn witness(&mut self, id: PeerId, recorded: Command) {
        let Some(subject) = self.subjects.get_mut(&id) else { return };
        let fact = match recorded {
            // The two had to wait for different things, and this one's will not come now.
            Command::Outcome(_) => Some(Fact::Command(recorded)),
            _ => subject.witness(recorded, self.now),
        };
        match fact {
            Some(
                Fact::CutShort { .. }
                | Fact::Command(Command::Outcome(_) | Command::Step(Step::Kill)),
            ) => self.forget(id),
            _ if matches!(recorded, Command::Step(_)) => self.take_turn(id, |_, _| {}),
            _ => {}
        }
        fact.into_iter().for_each(|fact| self.timeline.tell(self.now.real, id, fact));
    }

    /// Moves to `time`. What falls due at that very instant waits, as inputs come before timers.
    fn run_until(&mut self, time: u64) {
        self.run_before(time);
        self.now = self.now.after(time, 0);
    }

    /// Moves to `time`, the end of an absence. The start of one counts as observed, but nobody was
    /// there to read the peers, so whatever fell due waits for what they had sent.
    fn come_back(&mut self, time: u64, away: u64) {
        self.now = self.now.after(time, away);
        let now = self.now.real;
        while let Some(&(_, id)) = self.timers.first().filter(|(due, _)| *due < now) {
            self.timers.pop_first();
            self.subjects.entry(id).and_modify(|subject| subject.due = now);
            self.timers.insert((now, id));
        }
        self.timeline.tell(now, None, Fact::Away(Duration::from_nanos(away)));
    }

    fn run_before(&mut self, end: u64) {
        while let Some(&(due, id)) = self.timers.first().filter(|(due, _)| *due < end) {
            self.timers.pop_first();
            let Some(subject) = self.subjects.get_mut(&id) else { continue };
            subject.due = subject.ration(self.records, self.now).clamp(due, end);
            if subject.due > due {
                self.timers.insert((subject.due, id));
            } else {
                self.now = self.now.after(due, 0);
                self.take_turn(id, Peer::review);
            }
        }
    }

    fn take_turn(&mut self, id: PeerId, act: impl FnOnce(&mut Peer, &mut Turn<'_>)) {
        let Some(subject) = self.subjects.get_mut(&id).filter(|it| !it.as_recorded) else { return };
        let (now, mut commands) = (self.now, VecDeque::new());
        let mut turn = Turn { now, drain: self.drain, id, commands: &mut commands };
        act(&mut subject.peer, &mut turn);
        subject.await_recorded_step();
        let next = subject.peer.conclude(&mut turn);
        if let Next::Outcome(outcome) = next {
            commands.push_back((id, Command::Outcome(outcome)));
        }
        // The recorded peer was not killed when this one was, so it would seem to survive.
        let killed = commands.contains(&(id, Command::Step(Step::Kill)));
        for (_, command) in commands {
            if let Some(fact) = subject.report(command, now) {
                self.timeline.tell(now.real, id, fact);
            }
        }
        if subject.doubt_ends(now) <= now.real {
            self.timeline.tell(now.real, id, subject.convict(Some(Limit::BusyLimit), now));
        }
        match next {
            Next::Review(due) if !killed => {
                let due = due.min(subject.doubt_ends(now));
                self.timers.remove(&(core::mem::replace(&mut subject.due, due), id));
                self.timers.insert((due, id));
            }
            _ => self.forget(id),
        }
    }

    fn follow(&mut self, id: PeerId, name: Option<String>, subject: Subject) {
        if let Some(name) = name {
            self.timeline.tell(self.now.real, id, Fact::introduce(name, &subject.peer));
        }
        self.forget(id);
        self.subjects.insert(id, subject);
    }

    fn forget(&mut self, id: PeerId) {
        if let Some(subject) = self.subjects.remove(&id) {
            self.timers.remove(&(subject.due, id));
        }
    }

    fn changed(&self, policy: &Policy) -> Result<Policy, PolicyError> {
        // The record holds only the evidence that its own rules asked for.
        let changed = PolicyBuilder { rules: policy.rules(), ..(self.change)(policy.to_builder()) };
        changed.keep_background_jobs(false).observe_only(true).build()
    }
}

impl fmt::Debug for WhatIf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WhatIf").field("peers", &self.subjects.len()).finish_non_exhaustive()
    }
}
