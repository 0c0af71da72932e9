//! A child of our own, its process group, and the descendants that can be traced.
//!
//! A group is signalled by its leader's id, so that id must not pass to a stranger while we
//! still use it. [`Group`] lists the ways in which we know that it has not.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use unwedge_core::{Exit, Sample, Time};

use super::backoff::Backoff;
use super::main_process::MainProcesses;
use super::member::Degradations;
use super::meter::Meter;
use super::trace::Trace;
use super::{Containment, Degradation, Member, Process, TreeStatus, backoff, trace};
use crate::sys::Signal;
use crate::sys::source::Source;
use crate::sys::{ChildState, Fault, Kernel, Registration, Stat, Written, let_go};

/// How old a scan may be when it only adds to what tracing finds. Every tree shares one.
const SCAN_AGE: Duration = Duration::from_millis(250);
/// How long a [`Group::Probed`] is trusted without a probe. Ids take longer to come round.
const PROBE_AGE: Duration = Duration::from_secs(2);

/// How a [`Tree`] stands to its child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TreeOptions {
    /// The child leads a process group of its own.
    pub own_group: bool,
    /// Whoever spawned the child reaps it, after the tree has been released.
    pub adopted: bool,
    /// What the child leaves behind when it exits by itself is meant to live on.
    pub keep_leftovers: bool,
}

/// A [`Process`] without a keeper.
#[derive(Debug)]
pub struct Tree<K: Kernel> {
    kernel: K,
    pid: u32,
    /// Taken only when the tree is dropped.
    child: Option<K::Handle>,
    options: TreeOptions,
    group: Group,
    /// `Lost` once the child has been reaped, by us or by another.
    standing: ChildState,
    exit: Option<Exit>,
    /// Whether a status check has told of the exit.
    announced: bool,
    /// Whether the tree has been told to end, so that nothing of it is to be kept.
    condemned: bool,
    killing: bool,
    empty: bool,
    /// Whether the loop is woken when the child exits.
    watched: bool,
    registration: Option<Registration>,
    backoff: Backoff,
    /// Most children exit without ever being looked at.
    detail: Option<Box<Detail<K>>>,
}

/// Why the child's id still names our group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Group {
    /// It does not: there never was a group, or it is over.
    None,
    /// The child has not been reaped.
    Anchored,
    /// The child's handle names the group itself, whatever becomes of the id.
    Pinned,
    /// The group had members at this time, and no process has taken the id. Without handles or
    /// sight, only reaping the child can show whether it is alone in its group.
    Probed(Time),
}

#[derive(Debug)]
struct Detail<K: Kernel> {
    trace: Trace,
    meter: Meter,
    degradations: Degradations,
    mains: MainProcesses<K>,
    /// A leftover whose exit wakes the loop.
    sentinel: Option<K::Handle>,
    /// Since when no member has been in sight. Only a later scan shows that there is none.
    vacant_since: Option<Time>,
}

impl<K: Kernel> Tree<K> {
    /// The tree of our unreaped child `pid`, which `child` names.
    pub fn new(kernel: K, pid: u32, child: K::Handle, options: TreeOptions) -> Self {
        Self {
            kernel,
            pid,
            child: Some(child),
            options,
            group: match options.own_group {
                true => Group::Anchored,
                false => Group::None,
            },
            standing: ChildState::Running,
            exit: None,
            announced: false,
            condemned: false,
            killing: false,
            empty: false,
            watched: false,
            registration: None,
            backoff: Backoff::default(),
            detail: None,
        }
    }

    /// Notes something that the caller should hear of.
    pub(crate) fn degraded_by(mut self, degradation: Degradation) -> Self {
        Detail::of(&mut self.detail).degradations.note(degradation);
        self
    }

    /// Brings `standing` and `group` up to date. Every use of the child's id comes after this.
    fn peek(&mut self) {
        let Some(child) = &self.child else { return };
        if self.standing != ChildState::Lost {
            self.standing = self.kernel.peek(child);
            let exit = match self.standing {
                ChildState::Running | ChildState::Stopped(_) => return,
                ChildState::Exited(exit) => exit,
                ChildState::Lost => Exit::Unknown,
            };
            if self.exit.is_none() {
                self.exit = Some(exit);
                self.backoff = Backoff::default();
            }
        }
        if self.group == Group::Anchored {
            let reapable = self.standing != ChildState::Lost && !self.options.adopted;
            if self.kernel.pins_group(child) {
                self.group = Group::Pinned;
            } else if self.standing == ChildState::Lost {
                self.group = Group::None;
            } else if reapable && !self.kernel.has_procfs() {
                self.group = Group::Probed(self.kernel.now());
            }
            if reapable && self.group != Group::Anchored {
                self.kernel.reap(child);
                self.standing = ChildState::Lost;
            }
        }
        if !holds(&self.kernel, child, self.group) {
            self.group = Group::None;
        } else if let Group::Probed(at) = &mut self.group {
            *at = self.kernel.now();
        }
    }

    /// Finds the members, with the group's orphans as of `since` if that is given.
    ///
    /// Returns when to look again, if no scan that recent can be had yet.
    fn look(&mut self, since: Option<Time>) -> Option<Time> {
        let (kernel, pid, group) = (&self.kernel, self.pid, self.group);
        let child = self.child.as_ref().filter(|_| kernel.has_procfs())?;
        let trace = &mut Detail::of(&mut self.detail).trace;
        trace.refresh(kernel);
        if self.exit.is_none() {
            let unreaped = || kernel.peek(child) != ChildState::Lost;
            trace.enlist(kernel, &[pid], |_| true, unreaped);
        }
        let scan_group = (since.filter(|_| group != Group::None))
            .map(|since| kernel.scan_group(pid, since))
            .unwrap_or_default();
        let ours = || holds(kernel, child, group);
        trace.enlist(kernel, &scan_group.pids, |stat| stat.group == pid, ours);
        trace.descend(kernel, None);
        scan_group.stale_until
    }

    /// A look that is good enough to signal, sample or list the tree.
    fn survey(&mut self) -> &mut Detail<K> {
        self.survey_within(SCAN_AGE)
    }

    /// A survey that accepts no scan of the group that is older than `age`.
    fn survey_within(&mut self, age: Duration) -> &mut Detail<K> {
        self.peek();
        let now = self.kernel.now().since(Time::ZERO);
        self.look(Some(Time::ZERO + now.saturating_sub(age)));
        Detail::of(&mut self.detail)
    }

    /// Signals the members found by the last look, each once, but not the `spared`. Without
    /// `count`, those of the group are left out of the number reached, which saves reading each again.
    fn send(&mut self, signal: Signal, count: bool, spared: &BTreeSet<u32>) -> usize {
        let (kernel, pid) = (&self.kernel, self.pid);
        let Some(child) = &self.child else { return 0 };
        let Detail { trace, degradations, .. } = Detail::of(&mut self.detail);
        let is_spared = |member: &Stat| spared.contains(&member.pid);
        let grouped = self.group != Group::None
            && !trace.alive().any(|member| is_spared(member) && member.group == pid)
            && holds(kernel, child, self.group);
        let in_group = |group| grouped && group == pid;

        // A signal to a group succeeds if it reaches anyone, so ask after each member first.
        // The child has just been seen to be ours, so its own handle will do for that.
        let asked = |member: &Stat| count && in_group(member.group);
        let is_child = |member: &Stat| member.pid == pid && self.exit.is_none();
        let mut reached =
            trace.signal(kernel, Signal::PROBE, |m| asked(m) && !is_child(m), degradations);
        match trace
            .alive()
            .any(|m| asked(m) && is_child(m))
            .then(|| kernel.kill(child, Signal::PROBE))
        {
            Some(Ok(())) => reached += 1,
            Some(Err(Fault::Denied)) => degradations.note(Degradation::NotPermitted(pid)),
            _ => {}
        }
        let mut sent = match grouped {
            true => kernel.kill_group(child, signal),
            false => Err(Fault::Gone),
        };
        reached +=
            trace.signal(kernel, signal, |m| !in_group(m.group) && !is_spared(m), degradations);
        // The child's own handle works when it is out of sight, and perhaps out of its group.
        let unseen = self.exit.is_none() && trace.alive().all(|member| member.pid != pid);
        let missed = signal == Signal::KILL || unseen && sent.is_err();
        if missed && self.exit.is_none() && kernel.peek(child) != ChildState::Lost {
            sent = kernel.kill(child, signal);
        }
        match sent {
            Ok(()) if unseen || !kernel.has_procfs() => reached += 1,
            Err(Fault::Denied) if unseen => degradations.note(Degradation::NotPermitted(pid)),
            _ => {}
        }
        reached
    }

    /// Whether any member outlives the child, or else when that can be known.
    fn leftovers(&mut self) -> Result<bool, Time> {
        if !self.kernel.has_procfs() {
            return Ok(matches!(self.group, Group::Pinned | Group::Probed(_)));
        }
        if self.detail.is_none() && self.group == Group::None {
            return Ok(false);
        }
        let now = self.kernel.now();
        self.look(None);
        let detail = Detail::of(&mut self.detail);
        let mut stale_until = None;
        if detail.trace.alive().next().is_none() {
            let since = *detail.vacant_since.get_or_insert(now);
            stale_until = self.look(Some(since));
        }
        let detail = Detail::of(&mut self.detail);
        if detail.trace.alive().next().is_some() {
            detail.vacant_since = None;
            return Ok(true);
        }
        // A read that failed may have hidden a member, which must not be swept away unasked.
        let retry = detail.trace.partial.then(|| self.backoff.next(now));
        stale_until.or(retry).map_or(Ok(false), Err)
    }

    /// Has the loop woken when one leftover exits, since the tree cannot be empty before that.
    fn post_sentinel(&mut self) -> bool {
        let (Some(registration), Some(detail)) = (&self.registration, &mut self.detail) else {
            return false;
        };
        detail.sentinel = (detail.trace.alive().last())
            .and_then(|member| detail.trace.pin(&self.kernel, member).ok())
            .filter(|handle| self.kernel.watch(handle, registration));
        detail.sentinel.is_some()
    }

    /// If a main process has outlived the child, when to look at it again.
    fn await_main(&mut self, now: Time) -> Option<Time> {
        let Detail { mains, trace, .. } = &mut **self.detail.as_mut()?;
        let wakes = mains.watch(&self.kernel, trace, self.registration.as_ref())?;
        // It is not our child, so its status goes to another.
        self.exit = Some(Exit::Unknown);
        Some(if wakes { now + backoff::IDLE } else { self.backoff.next(now) })
    }

    /// Returns false if the main process is the child.
    fn signal_main(&mut self, signal: Signal) -> bool {
        self.detail.as_deref_mut().is_some_and(|Detail { mains, trace, degradations, .. }| {
            mains.signal(&self.kernel, trace, signal, degradations)
        })
    }

    /// Ends a tree in which no member can be found.
    fn close(&mut self) {
        // A scan can miss a member that forks and exits as it runs; a signal to the group cannot.
        if self.group != Group::None && (self.condemned || !self.options.keep_leftovers) {
            self.send(Signal::KILL, false, &BTreeSet::new());
        }
        self.group = Group::None;
        self.empty = true;
    }
}

/// Whether the id of `child` names our group at this moment.
fn holds<K: Kernel>(kernel: &K, child: &K::Handle, group: Group) -> bool {
    let inhabited = || kernel.kill_group(child, Signal::PROBE) != Err(Fault::Gone);
    match group {
        Group::None => false,
        Group::Anchored => kernel.peek(child) != ChildState::Lost,
        Group::Pinned => inhabited(),
        Group::Probed(at) => {
            kernel.now().since(at) < PROBE_AGE
                && inhabited()
                && kernel.kill(child, Signal::PROBE) == Err(Fault::Gone)
        }
    }
}

impl<K: Kernel> Detail<K> {
    fn of(slot: &mut Option<Box<Self>>) -> &mut Self {
        slot.get_or_insert_with(|| {
            Box::new(Self {
                trace: Trace::default(),
                meter: Meter::default(),
                degradations: Degradations::default(),
                mains: MainProcesses::default(),
                sentinel: None,
                vacant_since: None,
            })
        })
    }
}

impl<K: Kernel> Process for Tree<K> {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn attach(&mut self, registration: &Registration) -> io::Result<()> {
        self.watched =
            (self.child.as_ref()).is_some_and(|child| self.kernel.watch(child, registration));
        self.registration = Some(registration.clone());
        Ok(())
    }

    fn status(&mut self, now: Time) -> TreeStatus {
        self.peek();
        let mut recheck = None;
        if self.exit.is_none() {
            if self.killing {
                self.signal_tree(now, Signal::KILL, false);
            }
            if let (Some(child), Some(registration)) = (&self.child, &self.registration) {
                self.watched = self.watched && self.kernel.still_watches(child, registration);
            }
            // A child that dies of the signal above wakes the loop, or is seen next time.
            if !self.watched || self.killing {
                recheck = Some(self.backoff.next(now));
            }
        } else if let Some(later) = (!self.killing).then(|| self.await_main(now)).flatten() {
            return TreeStatus { exit: None, empty: false, recheck: Some(later) };
        } else if !self.empty {
            match self.leftovers() {
                Ok(false) => self.close(),
                Ok(true) => {
                    if self.killing {
                        self.signal_tree(now, Signal::KILL, false);
                    }
                    self.announced = true;
                    recheck = Some(match self.post_sentinel() {
                        true => now + backoff::IDLE,
                        false => self.backoff.next(now),
                    });
                }
                Err(later) => recheck = Some(later),
            }
        }
        TreeStatus {
            exit: self.exit.filter(|_| self.announced || self.empty),
            empty: self.empty,
            recheck,
        }
    }

    fn exit(&self) -> Option<Exit> {
        self.exit.filter(|_| self.detail.as_ref().is_none_or(|detail| detail.mains.is_empty()))
    }

    fn set_main(&mut self, pid: u32) {
        let Detail { mains, trace, .. } = self.survey();
        mains.name(trace, pid);
    }

    fn main_pid(&mut self) -> u32 {
        let latest = |it: &mut Detail<K>| it.mains.latest(&self.kernel, &mut it.trace);
        self.detail.as_deref_mut().and_then(latest).map_or(self.pid, |main| main.pid)
    }

    fn may_include(&mut self, pid: u32) -> bool {
        // `systemd-notify` speaks in its parent's name.
        let us = std::process::id();
        if pid == self.pid
            || pid == us
            || !self.kernel.has_procfs()
            || self.standing == ChildState::Lost
        {
            return true;
        }
        let Ok(child) = self.kernel.stat(self.pid) else { return true };
        // An orphan cannot be traced, so only what is older than the child, or was started by us
        // and not through the child, is known to be a stranger.
        let strange =
            |it: &Stat| it.pid == pid && it.born < child.born || it.parent == us && us != 1;
        (trace::lineage(&self.kernel, pid).map_while(Result::ok))
            .take_while(|ancestor| ancestor.pid != child.pid)
            .all(|ancestor| !strange(&ancestor))
    }

    fn signal_child(&mut self, signal: Signal) {
        if self.signal_main(signal) {
            return;
        }
        self.peek();
        let child = self.child.as_ref().filter(|_| self.exit.is_none());
        if child.is_some_and(|child| self.kernel.kill(child, signal) == Err(Fault::Denied)) {
            let degradations = &mut Detail::of(&mut self.detail).degradations;
            degradations.note(Degradation::NotPermitted(self.pid));
        }
    }

    fn signal_group(&mut self, signal: Signal) {
        if self.signal_main(signal) {
            return;
        }
        self.peek();
        let leader = self.child.as_ref().filter(|_| self.group != Group::None);
        if leader.is_none_or(|leader| self.kernel.kill_group(leader, signal).is_err()) {
            self.signal_child(signal);
        }
    }

    fn signal_tree(&mut self, _: Time, signal: Signal, resume: bool) -> usize {
        if !self.killing {
            self.backoff = Backoff::default();
        }
        self.condemned |= resume || signal == Signal::KILL;
        self.survey();
        if signal == Signal::KILL {
            self.killing = true;
            let (pid, grouped) = (self.pid, self.group != Group::None);
            let trace = &mut Detail::of(&mut self.detail).trace;
            // A signal to a group cannot be outrun; one to a process can.
            if trace.alive().any(|member| !grouped || member.group != pid) {
                trace.freeze(&self.kernel, None);
            }
        }
        if !resume || signal == Signal::KILL {
            return self.send(signal, true, &BTreeSet::new());
        }
        let nested = Detail::of(&mut self.detail).trace.nested();
        let reached = self.send(signal, true, &nested);
        self.send(Signal::CONT, false, &BTreeSet::new());
        reached
    }

    fn signal_handlers(&mut self, signal: Signal) -> Option<usize> {
        self.condemned = true;
        self.survey();
        let Detail { trace, degradations, .. } = Detail::of(&mut self.detail);
        trace.signal_handlers(&self.kernel, signal, degradations)
    }

    fn written(&mut self) -> Option<Written> {
        self.survey();
        Detail::of(&mut self.detail).trace.written(&self.kernel, None)
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        self.survey();
        let detail = Detail::of(&mut self.detail);
        let unseen = detail.trace.all().is_empty() && !detail.trace.partial;
        if unseen && self.exit.is_none() || !self.kernel.has_procfs() {
            detail.degradations.note(Degradation::Hidden);
            return None;
        }
        Some(detail.meter.sample(&self.kernel, &detail.trace, None))
    }

    fn traced(&self) -> Vec<Stat> {
        self.detail.iter().flat_map(|detail| detail.trace.alive()).copied().collect()
    }

    fn source(&self) -> Option<Box<dyn Source>> {
        self.kernel.source()
    }

    fn members(&mut self, _: Time) -> Vec<u32> {
        // A survivor may have been born since the scan that a survey usually accepts.
        let age = if self.condemned { Duration::ZERO } else { SCAN_AGE };
        let mut pids = self.survey_within(age).trace.pids();
        if self.exit.is_none() && !pids.contains(&self.pid) {
            pids.insert(0, self.pid);
        }
        pids
    }

    fn describe(&mut self, _: Time) -> Vec<Member> {
        self.survey();
        Detail::of(&mut self.detail).trace.describe(&self.kernel)
    }

    fn containment(&self) -> Containment {
        match (self.options.own_group, self.kernel.has_procfs()) {
            (true, true) => Containment::GroupAndTraced,
            (false, true) => Containment::Traced,
            (true, false) => Containment::Group,
            (false, false) => Containment::Child,
        }
    }

    fn stopped(&self) -> Option<Signal> {
        match self.standing {
            ChildState::Stopped(signal) => Some(signal),
            _ => None,
        }
    }

    fn degradation(&mut self) -> Option<Degradation> {
        self.detail.as_mut()?.degradations.next()
    }

    fn release(self: Box<Self>) {}

    fn destroy(mut self: Box<Self>) {
        if !self.empty {
            self.signal_tree(self.kernel.now(), Signal::KILL, false);
        }
        for pause in backoff::kill_backoff() {
            if self.status(self.kernel.now()).empty {
                break;
            }
            self.kernel.sleep(pause);
        }
    }
}

impl<K: Kernel> Drop for Tree<K> {
    fn drop(&mut self) {
        let ours = !self.options.adopted && self.standing != ChildState::Lost;
        if let Some(child) = self.child.take().filter(|_| ours) {
            let_go(&self.kernel, child);
        }
    }
}
