//! A tree that a keeper holds, as its owner sees it.
//!
//! The keeper reaps and signals. The owner looks for itself, so that no call waits for the keeper
//! and so that the tree can still be killed when the keeper is.

use std::io;

use unwedge_core::{Exit, Sample, Time};

use crate::process::backoff::Backoff;
use crate::process::main_process::MainProcesses;
use crate::process::member::Degradations;
use crate::process::meter::Meter;
use crate::process::trace::Trace;
use crate::process::{Containment, Degradation, Member, Process, TreeStatus, backoff, trace};
use crate::sys::source::Source;
use crate::sys::{
    BorrowedHandle, ChildState, Fault, Heard, KeeperLink, Kernel, Launch, OwnedHandle,
};
use crate::sys::{Registration, Report, Request, Signal, Stat, Written, let_go, relay};

/// A [`Process`] with a keeper. To drop it is, to the keeper, the death of its owner.
#[derive(Debug)]
pub struct KeeperTree<K: Kernel, L: KeeperLink> {
    kernel: K,
    /// Taken only when this is dropped.
    keeper: Option<K::Handle>,
    keeper_pid: u32,
    link: L,
    registration: Option<Registration>,
    pid: u32,
    mains: MainProcesses<K>,
    /// Whether the keeper may have yet to report the exit of a main process.
    syncing: bool,
    own_group: bool,
    is_helper: bool,
    keep_leftovers: bool,
    state: KeeperState,
    exit: Option<Exit>,
    stopped: Option<Signal>,
    /// Whether a status check has told of the exit.
    announced: bool,
    /// Whether the link has closed, so that only the keeper's exit is still to come.
    closed: bool,
    /// Whether the loop is woken when the keeper exits.
    watched: bool,
    killing: bool,
    backoff: Backoff,
    trace: Trace,
    /// The ids and births of the orphans that the keeper has traced, until they are in `trace`.
    orphans: Vec<(u32, u64)>,
    meter: Meter,
    degradations: Degradations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum KeeperState {
    Held,
    /// The tree is empty, and the keeper is leaving.
    Leaving,
    /// The tree is empty, and the keeper has exited.
    Left,
    /// The keeper died while it held the tree.
    Lost,
}

impl<K: Kernel, L: KeeperLink> KeeperTree<K, L> {
    /// Takes over a keeper, given by its id and a handle, that has started the child `pid`.
    pub fn new(kernel: K, keeper: (u32, K::Handle), link: L, pid: u32, launch: &Launch) -> Self {
        let (keeper_pid, keeper) = keeper;
        // Known now, the child can be found even if the keeper dies before we next look.
        let mut trace = Trace::default();
        if kernel.has_procfs() {
            let ours = || kernel.peek(&keeper) != ChildState::Lost;
            trace.enlist(&kernel, &[pid], |child| child.parent == keeper_pid, ours);
        }
        Self {
            kernel,
            keeper: Some(keeper),
            link,
            keeper_pid,
            registration: None,
            pid,
            mains: MainProcesses::default(),
            syncing: false,
            own_group: !launch.share_group,
            is_helper: launch.is_helper,
            keep_leftovers: launch.keep_leftovers,
            state: KeeperState::Held,
            exit: None,
            stopped: None,
            announced: false,
            closed: false,
            watched: false,
            killing: false,
            backoff: Backoff::default(),
            trace,
            orphans: Vec::new(),
            meter: Meter::default(),
            degradations: Degradations::default(),
        }
    }

    /// How the keeper stands. One that was stopped is continued, or nothing would be reaped.
    fn resume_if_stopped(&self) -> ChildState {
        let Some(keeper) = &self.keeper else {
            return ChildState::Lost;
        };
        let standing = self.kernel.peek(keeper);
        if matches!(standing, ChildState::Stopped(_)) {
            let _ = self.kernel.kill(keeper, Signal::CONT);
        }
        standing
    }

    fn listen(&mut self) {
        // In this order, all that a keeper said has been heard by the time it is known to be gone.
        let gone = matches!(self.resume_if_stopped(), ChildState::Exited(_) | ChildState::Lost);
        while !self.closed {
            match self.link.receive() {
                Heard::Message(report, _) => self.hear(report),
                Heard::Nothing => break,
                Heard::Closed => self.closed = true,
            }
        }
        if !self.orphans.is_empty() {
            self.trace.refresh(&self.kernel);
            self.enlist_orphans();
        }
        match self.state {
            KeeperState::Leaving if gone => self.state = KeeperState::Left,
            KeeperState::Held if gone => {
                self.state = KeeperState::Lost;
                if self.exit.is_none() || !self.keep_leftovers {
                    self.killing = true;
                    self.degradations.note(Degradation::KeeperLost);
                }
            }
            _ => {}
        }
    }

    fn hear(&mut self, report: Report) {
        match report {
            Report::Stopped(signal) => self.stopped = signal.and_then(Signal::from_number),
            Report::Exited(code) => self.exit = Some(Exit::Code(code)),
            Report::Killed(signal) => self.exit = Some(Exit::Signal(signal)),
            Report::NotPermitted(pid) => self.degradations.note(Degradation::NotPermitted(pid)),
            Report::Empty => self.state = KeeperState::Leaving,
            Report::Synced => self.syncing = false,
            Report::Orphan(pid, born) => self.orphans.push((pid, born)),
            Report::Hello
            | Report::Started(_)
            | Report::Failed(_)
            | Report::Unfit(_)
            | Report::SettingFailed(..) => {}
        }
    }

    fn enlist_orphans(&mut self) {
        for &(pid, born) in &self.orphans {
            self.trace.enlist(&self.kernel, &[pid], |it| it.born == born, || true);
        }
        if !self.trace.partial {
            self.orphans.clear();
        }
    }

    /// Whether no keeper is left to deal with members. One that traces can leave without having
    /// seen a member that we have.
    fn is_unkept(&self) -> bool {
        self.state == KeeperState::Lost
            || self.state == KeeperState::Left && !self.kernel.has_subreapers()
    }

    /// Whether the loop will be woken when the keeper exits.
    fn still_watches(&self) -> bool {
        let watch = self.keeper.as_ref().zip(self.registration.as_ref()).filter(|_| self.watched);
        watch.is_some_and(|(keeper, registration)| self.kernel.still_watches(keeper, registration))
    }

    /// This fails when the keeper is gone, which the next status check deals with.
    fn ask(&self, request: Request) -> bool {
        self.resume_if_stopped();
        self.link.send(request, &[])
    }

    /// If a main process has outlived the child, whether the loop will be woken when it exits.
    fn await_main(&mut self) -> Option<bool> {
        if self.mains.is_empty() || self.exit.is_none() || self.state != KeeperState::Held {
            return None;
        }
        let wakes = self.mains.watch(&self.kernel, &mut self.trace, self.registration.as_ref());
        match wakes {
            // The keeper reports its status, unless another member reaps it.
            Some(_) => self.exit = Some(Exit::Unknown),
            None => self.syncing = self.ask(Request::Sync),
        }
        wakes
    }

    /// Our own id, if all our descendants are members once the keeper has died.
    fn subreaper(&self) -> Option<u32> {
        self.link.subreaper().filter(|_| !self.is_helper)
    }

    /// The process that every orphan of the tree goes to.
    fn root(&self) -> Result<Stat, Fault> {
        match (self.state, self.subreaper()) {
            (KeeperState::Held, _) => {
                let root = self.kernel.stat(self.keeper_pid);
                if self.resume_if_stopped() == ChildState::Lost { Err(Fault::Gone) } else { root }
            }
            (KeeperState::Lost, Some(us)) => self.kernel.stat(us),
            _ => Err(Fault::Gone),
        }
    }

    /// Finds the members. Returns the root, and whether there may be more to find.
    fn look(&mut self) -> (Option<Stat>, bool) {
        if !self.kernel.has_procfs() {
            return (None, false);
        }
        self.trace.refresh(&self.kernel);
        self.enlist_orphans();
        let (kernel, pid) = (&self.kernel, self.pid);
        let known = self.trace.all().len();
        let mut unsure = false;
        // Orphans that go to no keeper are found by their group. A member that is still in it shows
        // that its id is still ours.
        let witness = self.trace.all().iter().find(|member| member.group == pid);
        let has_orphans = self.state == KeeperState::Lost || !kernel.has_subreapers();
        let witness = witness.filter(|_| has_orphans && self.own_group);
        if let Some(&witness) = witness {
            let scan_group = kernel.scan_group(pid, kernel.now());
            self.trace.enlist_beside(kernel, &witness, &scan_group.pids);
            unsure = scan_group.stale_until.is_some();
        }
        let root = self.root();
        self.trace.partial |= root == Err(Fault::Failed);
        let root = root.ok();
        self.trace.descend(kernel, root.as_ref());
        (root, unsure || self.trace.all().len() > known)
    }

    /// Does the work of a keeper that has died. Returns whether the tree is empty.
    fn sweep(&mut self) -> bool {
        let (root, unsure) = self.look();
        if self.killing {
            self.trace.freeze(&self.kernel, root.as_ref());
            let killed = self.kill_members().then_some(Exit::Signal(Signal::KILL.number()));
            if self.state == KeeperState::Lost {
                self.exit.get_or_insert(killed.unwrap_or(Exit::Unknown));
            }
        }
        // A read that failed may have hidden a member.
        !unsure && !self.trace.partial && self.trace.alive().next().is_none()
    }

    /// Sends SIGKILL to the child and then to the other members. Returns whether it reached the child.
    fn kill_members(&mut self) -> bool {
        // A helper's child that has been reaped may have left its id to another child of ours.
        let adopts = self.link.subreaper().is_some() && !(self.is_helper && self.exit.is_some());
        let Self { kernel, trace, degradations, pid, .. } = self;
        let mut reached = trace.signal(kernel, Signal::KILL, |it| it.pid == *pid, degradations) > 0;
        trace.signal(kernel, Signal::KILL, |it| it.pid != *pid, degradations);
        // Unseen, the child can be named safely only if it has become our own.
        let child = kernel.open(*pid).ok().filter(|_| adopts);
        if let Some(child) = child.filter(|child| kernel.peek(child) != ChildState::Lost) {
            if self.own_group {
                let _ = kernel.kill_group(&child, Signal::KILL);
            }
            reached |= kernel.kill(&child, Signal::KILL).is_ok();
        }
        reached
    }
}

impl<K: Kernel, L: KeeperLink> Process for KeeperTree<K, L> {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn attach(&mut self, registration: &Registration) -> io::Result<()> {
        self.watched =
            (self.keeper.as_ref()).is_some_and(|keeper| self.kernel.watch(keeper, registration));
        self.registration = Some(registration.clone());
        self.link.attach(registration)
    }

    fn status(&mut self, now: Time) -> TreeStatus {
        self.listen();
        let main = self.await_main();
        if main.is_some() || self.syncing && self.state == KeeperState::Held && !self.closed {
            let recheck = (main == Some(false)).then(|| self.backoff.next(now));
            return TreeStatus { exit: None, empty: false, recheck };
        }
        let (empty, poll) = match self.state {
            _ if self.is_unkept() => {
                let empty = self.sweep();
                (empty, !empty)
            }
            KeeperState::Left => (true, false),
            _ => (false, self.closed && !self.still_watches()),
        };
        if empty {
            self.exit.get_or_insert(Exit::Unknown);
        }
        // The keeper is waited for, so that what the tree used is charged to us and not to init.
        self.announced |= self.exit.is_some() && self.state != KeeperState::Leaving;
        TreeStatus {
            exit: self.exit.filter(|_| self.announced),
            empty,
            recheck: poll.then(|| self.backoff.next(now)),
        }
    }

    fn signal_child(&mut self, signal: Signal) {
        if !self.mains.signal(&self.kernel, &mut self.trace, signal, &mut self.degradations) {
            self.ask(Request::SignalChild(signal));
        }
    }

    fn terminate_child(&mut self, signal: Signal) {
        self.ask(Request::Terminating);
        self.signal_child(signal);
    }

    fn set_main(&mut self, pid: u32) {
        self.look();
        if self.mains.name(&self.trace, pid) {
            self.ask(Request::Main(pid));
        }
    }

    fn main_pid(&mut self) -> u32 {
        self.mains.latest(&self.kernel, &mut self.trace).map_or(self.pid, |main| main.pid)
    }

    fn may_include(&mut self, pid: u32) -> bool {
        let all_descend = self.state == KeeperState::Held && self.kernel.has_subreapers();
        if !all_descend || pid == self.pid || !self.kernel.has_procfs() {
            return true;
        }
        // The keeper counts, because `systemd-notify` speaks in its parent's name.
        trace::lineage(&self.kernel, pid)
            .any(|it| it.ok().is_none_or(|it| it.pid == self.keeper_pid))
    }

    fn signal_handlers(&mut self, signal: Signal) -> Option<usize> {
        self.look();
        self.trace.signal_handlers(&self.kernel, signal, &mut self.degradations)
    }

    fn written(&mut self) -> Option<Written> {
        let (keeper, _) = self.look();
        self.trace
            .written(&self.kernel, keeper.filter(|_| self.state == KeeperState::Held).as_ref())
    }

    fn share_output(
        &mut self,
        number: u8,
        source: BorrowedHandle<'_>,
        to: Option<BorrowedHandle<'_>>,
    ) {
        let fds: Vec<_> = [source].into_iter().chain(to).collect();
        self.link.send(Request::ShareOutput(number), &fds);
    }

    fn unshare_output(&mut self, number: u8) {
        if self.state == KeeperState::Held {
            self.ask(Request::UnshareOutput(number));
        }
    }

    fn signal_group(&mut self, signal: Signal) {
        if !self.mains.signal(&self.kernel, &mut self.trace, signal, &mut self.degradations) {
            self.ask(Request::SignalGroup(signal));
        }
    }

    fn signal_tree(&mut self, _: Time, signal: Signal, resume: bool) -> usize {
        self.look();
        self.killing |= signal == Signal::KILL;
        if signal == Signal::KILL && !self.kernel.has_subreapers() {
            self.trace.freeze(&self.kernel, None);
        }
        let spared = if resume { self.trace.nested() } else { Default::default() };
        let chosen = |member: &Stat| signal == Signal::KILL || !spared.contains(&member.pid);
        // The keeper sends each signal once. Only SIGKILL is safe to send twice.
        let direct = self.is_unkept() || signal == Signal::KILL;
        let sent = if direct { signal } else { Signal::PROBE };
        let reached = self.trace.signal(&self.kernel, sent, chosen, &mut self.degradations);
        if direct && resume {
            self.trace.signal(&self.kernel, Signal::CONT, |_| true, &mut self.degradations);
        }
        self.ask(Request::SignalTree { signal, resume });
        reached.max(usize::from(!self.kernel.has_procfs() && self.state == KeeperState::Held))
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        if !self.kernel.has_procfs() {
            self.resume_if_stopped();
            self.degradations.note(Degradation::Hidden);
            return None;
        }
        let (keeper, _) = self.look();
        let keeper = keeper.filter(|_| self.state == KeeperState::Held);
        Some(self.meter.sample(&self.kernel, &self.trace, keeper.as_ref()))
    }

    fn traced(&self) -> Vec<Stat> {
        self.trace.alive().copied().collect()
    }

    fn source(&self) -> Option<Box<dyn Source>> {
        self.kernel.source()
    }

    fn members(&mut self, _: Time) -> Vec<u32> {
        self.look();
        let pids = self.trace.pids();
        match pids.is_empty() && self.exit.is_none() {
            true => vec![self.pid],
            false => pids,
        }
    }

    fn describe(&mut self, _: Time) -> Vec<Member> {
        self.look();
        self.trace.describe(&self.kernel)
    }

    fn containment(&self) -> Containment {
        let lost = self.state == KeeperState::Lost && self.subreaper().is_none();
        match self.kernel.has_procfs() {
            true if lost => Containment::Traced,
            true if self.kernel.has_subreapers() => Containment::Tree,
            true if self.own_group => Containment::GroupAndTraced,
            true => Containment::Traced,
            false if self.own_group && !lost => Containment::Group,
            false => Containment::Child,
        }
    }

    fn stopped(&self) -> Option<Signal> {
        self.stopped.filter(|_| self.exit.is_none())
    }

    fn degradation(&mut self) -> Option<Degradation> {
        self.degradations.next()
    }

    fn leave_relay(
        &mut self,
        source: OwnedHandle,
        destination: Option<OwnedHandle>,
    ) -> io::Result<()> {
        let fds: Vec<_> =
            [&source].into_iter().chain(&destination).map(crate::sys::borrow).collect();
        let sent = self.link.send(Request::Relay, &fds);
        if sent { Ok(()) } else { relay(source, destination).map(drop) }
    }

    fn release(self: Box<Self>) {
        self.ask(Request::Release);
    }

    fn destroy(mut self: Box<Self>) {
        self.signal_tree(self.kernel.now(), Signal::KILL, false);
        for pause in backoff::kill_backoff() {
            if self.status(self.kernel.now()).empty {
                break;
            }
            self.kernel.sleep(pause);
        }
    }
}

impl<K: Kernel, L: KeeperLink> Drop for KeeperTree<K, L> {
    fn drop(&mut self) {
        self.resume_if_stopped();
        if let Some(keeper) = self.keeper.take() {
            let_go(&self.kernel, keeper);
        }
    }
}
