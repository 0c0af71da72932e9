//! A child of our own, its process group, and the descendants that can be traced.
//!
//! A group is signalled by its leader's id, so that id must not pass to a stranger while we
//! still use it. [`Group`] lists the ways in which we know that it has not.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use unwedge_core::{Exit, Sample, Time};

use super::kernel::{Fault, Kernel, Standing, Stat, Written, let_go};
use super::main_process::MainProcesses;
use super::member::Hindrances;
use super::meter::Meter;
use super::pace::{self, Pace};
use super::source::Source;
use super::trace::{self, Trace};
use super::{Bell, Census, Containment, Hindrance, Member, Process};

/// How old a scan may be when it only adds to what tracing finds. Every tree shares one.
const ROSTER_AGE: Duration = Duration::from_millis(250);
/// How long a [`Group::Probed`] is trusted without a probe. Ids take longer to come round.
const PROBE_AGE: Duration = Duration::from_secs(2);

/// How a [`Tree`] stands to its child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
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
    terms: Terms,
    group: Group,
    /// `Lost` once the child has been reaped, by us or by another.
    standing: Standing,
    exit: Option<Exit>,
    /// Whether a census has told of the exit.
    announced: bool,
    /// Whether the tree has been told to end, so that nothing of it is to be kept.
    condemned: bool,
    killing: bool,
    empty: bool,
    /// Whether the bell rings when the child exits.
    watched: bool,
    bell: Option<Bell>,
    pace: Pace,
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
    hindrances: Hindrances,
    mains: MainProcesses<K>,
    /// A leftover whose exit rings the bell.
    sentinel: Option<K::Handle>,
    /// Since when no member has been in sight. Only a later scan shows that there is none.
    vacant_since: Option<Time>,
}

impl<K: Kernel> Tree<K> {
    /// The tree of our unreaped child `pid`, which `child` names.
    pub fn new(kernel: K, pid: u32, child: K::Handle, terms: Terms) -> Self {
        Self {
            kernel,
            pid,
            child: Some(child),
            terms,
            group: match terms.own_group {
                true => Group::Anchored,
                false => Group::None,
            },
            standing: Standing::Running,
            exit: None,
            announced: false,
            condemned: false,
            killing: false,
            empty: false,
            watched: false,
            bell: None,
            pace: Pace::default(),
            detail: None,
        }
    }

    /// Notes something that the caller should hear of.
    pub(super) fn hindered_by(mut self, hindrance: Hindrance) -> Self {
        Detail::of(&mut self.detail).hindrances.note(hindrance);
        self
    }

    /// Brings `standing` and `group` up to date. Every use of the child's id comes after this.
    fn peek(&mut self) {
        let Some(child) = &self.child else { return };
        if self.standing != Standing::Lost {
            self.standing = self.kernel.peek(child);
            let exit = match self.standing {
                Standing::Running | Standing::Stopped(_) => return,
                Standing::Exited(exit) => exit,
                Standing::Lost => Exit::Unknown,
            };
            if self.exit.is_none() {
                self.exit = Some(exit);
                self.pace = Pace::default();
            }
        }
        if self.group == Group::Anchored {
            let reapable = self.standing != Standing::Lost && !self.terms.adopted;
            if self.kernel.pins_group(child) {
                self.group = Group::Pinned;
            } else if self.standing == Standing::Lost {
                self.group = Group::None;
            } else if reapable && !self.kernel.sees() {
                self.group = Group::Probed(self.kernel.now());
            }
            if reapable && self.group != Group::Anchored {
                self.kernel.reap(child);
                self.standing = Standing::Lost;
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
        let child = self.child.as_ref().filter(|_| kernel.sees())?;
        let trace = &mut Detail::of(&mut self.detail).trace;
        trace.refresh(kernel);
        if self.exit.is_none() {
            let unreaped = || kernel.peek(child) != Standing::Lost;
            trace.enlist(kernel, &[pid], |_| true, unreaped);
        }
        let roster = (since.filter(|_| group != Group::None))
            .map(|since| kernel.roster(pid, since))
            .unwrap_or_default();
        let ours = || holds(kernel, child, group);
        trace.enlist(kernel, &roster.pids, |stat| stat.group == pid, ours);
        trace.descend(kernel, None);
        roster.stale_until
    }

    /// A look that is good enough to signal, sample or list the tree.
    fn survey(&mut self) -> &mut Detail<K> {
        self.peek();
        let now = self.kernel.now().since(Time::ZERO);
        self.look(Some(Time::ZERO + now.saturating_sub(ROSTER_AGE)));
        Detail::of(&mut self.detail)
    }

    /// Signals the members found by the last look, each once, but not the `spared`. Without
    /// `count`, those of the group are left out of the number reached, which saves reading each again.
    fn send(&mut self, signal: i32, count: bool, spared: &BTreeSet<u32>) -> usize {
        let (kernel, pid) = (&self.kernel, self.pid);
        let Some(child) = &self.child else { return 0 };
        let Detail { trace, hindrances, .. } = Detail::of(&mut self.detail);
        let is_spared = |member: &Stat| spared.contains(&member.pid);
        let grouped = self.group != Group::None
            && !trace.alive().any(|member| is_spared(member) && member.group == pid)
            && holds(kernel, child, self.group);
        let in_group = |group| grouped && group == pid;

        // A signal to a group succeeds if it reaches anyone, so ask after each member first.
        // The child has just been seen to be ours, so its own handle will do for that.
        let asked = |member: &Stat| count && in_group(member.group);
        let is_child = |member: &Stat| member.pid == pid && self.exit.is_none();
        let mut reached = trace.signal(kernel, 0, |m| asked(m) && !is_child(m), hindrances);
        match trace.alive().any(|m| asked(m) && is_child(m)).then(|| kernel.kill(child, 0)) {
            Some(Ok(())) => reached += 1,
            Some(Err(Fault::Denied)) => hindrances.note(Hindrance::NotPermitted(pid)),
            _ => {}
        }
        let mut sent = match grouped {
            true => kernel.kill_group(child, signal),
            false => Err(Fault::Gone),
        };
        reached +=
            trace.signal(kernel, signal, |m| !in_group(m.group) && !is_spared(m), hindrances);
        // The child's own handle works when it is out of sight, and perhaps out of its group.
        let unseen = self.exit.is_none() && trace.alive().all(|member| member.pid != pid);
        let missed = signal == libc::SIGKILL || unseen && sent.is_err();
        if missed && self.exit.is_none() && kernel.peek(child) != Standing::Lost {
            sent = kernel.kill(child, signal);
        }
        match sent {
            Ok(()) if unseen || !kernel.sees() => reached += 1,
            Err(Fault::Denied) if unseen => hindrances.note(Hindrance::NotPermitted(pid)),
            _ => {}
        }
        reached
    }

    /// Whether any member outlives the child, or else when that can be known.
    fn leftovers(&mut self) -> Result<bool, Time> {
        if !self.kernel.sees() {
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
        let retry = detail.trace.partial.then(|| self.pace.next(now));
        stale_until.or(retry).map_or(Ok(false), Err)
    }

    /// Has the bell ring when one leftover exits, since the tree cannot be empty before that.
    fn post_sentinel(&mut self) -> bool {
        let (Some(bell), Some(detail)) = (&self.bell, &mut self.detail) else {
            return false;
        };
        detail.sentinel = (detail.trace.alive().last())
            .and_then(|member| detail.trace.pin(&self.kernel, member).ok())
            .filter(|handle| self.kernel.watch(handle, bell));
        detail.sentinel.is_some()
    }

    /// If a main process has outlived the child, when to look at it again.
    fn await_main(&mut self, now: Time) -> Option<Time> {
        let Detail { mains, trace, .. } = &mut **self.detail.as_mut()?;
        let rings = mains.watch(&self.kernel, trace, self.bell.as_ref())?;
        // It is not our child, so its status goes to another.
        self.exit = Some(Exit::Unknown);
        Some(if rings { now + pace::IDLE } else { self.pace.next(now) })
    }

    /// Returns false if the main process is the child.
    fn signal_main(&mut self, signal: i32) -> bool {
        self.detail.as_deref_mut().is_some_and(|Detail { mains, trace, hindrances, .. }| {
            mains.signal(&self.kernel, trace, signal, hindrances)
        })
    }

    /// Ends a tree in which no member can be found.
    fn close(&mut self) {
        // A scan can miss a member that forks and exits as it runs; a signal to the group cannot.
        if self.group != Group::None && (self.condemned || !self.terms.keep_leftovers) {
            self.send(libc::SIGKILL, false, &BTreeSet::new());
        }
        self.group = Group::None;
        self.empty = true;
    }
}

/// Whether the id of `child` names our group at this moment.
fn holds<K: Kernel>(kernel: &K, child: &K::Handle, group: Group) -> bool {
    let inhabited = || kernel.kill_group(child, 0) != Err(Fault::Gone);
    match group {
        Group::None => false,
        Group::Anchored => kernel.peek(child) != Standing::Lost,
        Group::Pinned => inhabited(),
        Group::Probed(at) => {
            kernel.now().since(at) < PROBE_AGE
                && inhabited()
                && kernel.kill(child, 0) == Err(Fault::Gone)
        }
    }
}

impl<K: Kernel> Detail<K> {
    fn of(slot: &mut Option<Box<Self>>) -> &mut Self {
        slot.get_or_insert_with(|| {
            Box::new(Self {
                trace: Trace::default(),
                meter: Meter::default(),
                hindrances: Hindrances::default(),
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

    fn attach(&mut self, bell: &Bell) -> io::Result<()> {
        self.watched = (self.child.as_ref()).is_some_and(|child| self.kernel.watch(child, bell));
        self.bell = Some(bell.clone());
        Ok(())
    }

    fn census(&mut self, now: Time) -> Census {
        self.peek();
        let mut recheck = None;
        if self.exit.is_none() {
            if self.killing {
                self.signal_tree(now, libc::SIGKILL, false);
            }
            // A child that dies of the signal above rings the bell, or is seen next time.
            if !self.watched || self.killing {
                recheck = Some(self.pace.next(now));
            }
        } else if let Some(later) = (!self.killing).then(|| self.await_main(now)).flatten() {
            return Census { exit: None, empty: false, recheck: Some(later) };
        } else if !self.empty {
            match self.leftovers() {
                Ok(false) => self.close(),
                Ok(true) => {
                    if self.killing {
                        self.signal_tree(now, libc::SIGKILL, false);
                    }
                    self.announced = true;
                    recheck = Some(match self.post_sentinel() {
                        true => now + pace::IDLE,
                        false => self.pace.next(now),
                    });
                }
                Err(later) => recheck = Some(later),
            }
        }
        Census {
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

    fn may_include(&mut self, pid: u32) -> bool {
        // `systemd-notify` speaks in its parent's name.
        let us = std::process::id();
        if pid == self.pid || pid == us || !self.kernel.sees() || self.standing == Standing::Lost {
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

    fn signal_child(&mut self, signal: i32) {
        if self.signal_main(signal) {
            return;
        }
        self.peek();
        let child = self.child.as_ref().filter(|_| self.exit.is_none());
        if child.is_some_and(|child| self.kernel.kill(child, signal) == Err(Fault::Denied)) {
            let hindrances = &mut Detail::of(&mut self.detail).hindrances;
            hindrances.note(Hindrance::NotPermitted(self.pid));
        }
    }

    fn signal_group(&mut self, signal: i32) {
        self.peek();
        let leader = self.child.as_ref().filter(|_| self.group != Group::None);
        if leader.is_none_or(|leader| self.kernel.kill_group(leader, signal).is_err()) {
            self.signal_child(signal);
        }
    }

    fn signal_tree(&mut self, _: Time, signal: i32, resume: bool) -> usize {
        if !self.killing {
            self.pace = Pace::default();
        }
        self.condemned |= resume || signal == libc::SIGKILL;
        self.survey();
        if signal == libc::SIGKILL {
            self.killing = true;
            let (pid, grouped) = (self.pid, self.group != Group::None);
            let trace = &mut Detail::of(&mut self.detail).trace;
            // A signal to a group cannot be outrun; one to a process can.
            if trace.alive().any(|member| !grouped || member.group != pid) {
                trace.freeze(&self.kernel, None);
            }
        }
        if !resume || signal == libc::SIGKILL {
            return self.send(signal, true, &BTreeSet::new());
        }
        let nested = Detail::of(&mut self.detail).trace.nested();
        let reached = self.send(signal, true, &nested);
        self.send(libc::SIGCONT, false, &BTreeSet::new());
        reached
    }

    fn signal_handlers(&mut self, signal: i32) -> Option<usize> {
        self.condemned = true;
        self.survey();
        let Detail { trace, hindrances, .. } = Detail::of(&mut self.detail);
        trace.signal_handlers(&self.kernel, signal, hindrances)
    }

    fn written(&mut self) -> Option<Written> {
        self.survey();
        Detail::of(&mut self.detail).trace.written(&self.kernel, None)
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        self.survey();
        let detail = Detail::of(&mut self.detail);
        let unseen = detail.trace.all().is_empty() && !detail.trace.partial;
        if unseen && self.exit.is_none() || !self.kernel.sees() {
            detail.hindrances.note(Hindrance::Hidden);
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
        let mut pids = self.survey().trace.pids();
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
        match (self.terms.own_group, self.kernel.sees()) {
            (true, true) => Containment::GroupAndTraced,
            (false, true) => Containment::Traced,
            (true, false) => Containment::Group,
            (false, false) => Containment::Child,
        }
    }

    fn stopped(&self) -> Option<i32> {
        match self.standing {
            Standing::Stopped(signal) => Some(signal),
            _ => None,
        }
    }

    fn hindrance(&mut self) -> Option<Hindrance> {
        self.detail.as_mut()?.hindrances.next()
    }

    fn release(self: Box<Self>) {}

    fn destroy(mut self: Box<Self>) {
        if !self.empty {
            self.signal_tree(self.kernel.now(), libc::SIGKILL, false);
        }
        for pause in pace::last_rites() {
            if self.census(self.kernel.now()).empty {
                break;
            }
            self.kernel.sleep(pause);
        }
    }
}

impl<K: Kernel> Drop for Tree<K> {
    fn drop(&mut self) {
        let ours = !self.terms.adopted && self.standing != Standing::Lost;
        if let Some(child) = self.child.take().filter(|_| ours) {
            let_go(&self.kernel, child);
        }
    }
}
