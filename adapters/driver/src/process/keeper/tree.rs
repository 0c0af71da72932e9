//! A tree that a keeper holds, as its owner sees it.
//!
//! The keeper reaps and signals. The owner looks for itself, so that no call waits for the keeper
//! and so that the tree can still be killed when the keeper is.

use crate::sys::Signal;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use unwedge_core::{Exit, Sample, Time};

use super::link::{Heard, Link, Report, Request};
use crate::process::backoff::Backoff;
use crate::process::main_process::MainProcesses;
use crate::process::member::Degradations;
use crate::process::meter::Meter;
use crate::process::trace::Trace;
use crate::process::{Containment, Degradation, Member, Process, TreeStatus, backoff, trace};
use crate::sys::host::{Handle, Host};
use crate::sys::kernel::{ChildState, Fault, Kernel, Stat, Written, let_go};
use crate::sys::relay;
use crate::sys::source::Source;
use crate::sys::{Launch, Registration, reaper};

/// A [`Process`] with a keeper. To drop it is, to the keeper, the death of its owner.
#[derive(Debug)]
pub(super) struct KeeperTree {
    host: Host,
    /// Taken only when this is dropped.
    keeper: Option<Handle>,
    link: Link,
    /// Which requests the keeper knows.
    revision: u8,
    registration: Option<Registration>,
    pid: u32,
    mains: MainProcesses<Host>,
    /// Whether the keeper may have yet to report the exit of a main process.
    syncing: bool,
    own_group: bool,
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

impl KeeperTree {
    /// Takes over a keeper that has started the child `pid`.
    pub(super) fn start(
        host: Host,
        keeper: Handle,
        link: Link,
        revision: u8,
        pid: u32,
        launch: &Launch,
    ) -> io::Result<Box<dyn Process>> {
        // Known now, the child can be found even if the keeper dies before we next look.
        let mut trace = Trace::default();
        if host.has_procfs() {
            let ours = || host.peek(&keeper) != ChildState::Lost;
            trace.enlist(&host, &[pid], |child| child.parent == keeper.pid(), ours);
        }
        let held = Self {
            host,
            keeper: Some(keeper),
            link,
            revision,
            registration: None,
            pid,
            mains: MainProcesses::default(),
            syncing: false,
            own_group: !launch.share_group,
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
            meter: Meter::default(),
            degradations: Degradations::default(),
        };
        held.link.0.set_nonblocking(true)?;
        Ok(Box::new(held))
    }

    /// How the keeper stands. One that was stopped is continued, or nothing would be reaped.
    fn resume_if_stopped(&self) -> ChildState {
        let Some(keeper) = &self.keeper else {
            return ChildState::Lost;
        };
        let standing = self.host.peek(keeper);
        if matches!(standing, ChildState::Stopped(_)) {
            let _ = self.host.kill(keeper, Signal::CONT);
        }
        standing
    }

    fn listen(&mut self) {
        // In this order, all that a keeper said has been heard by the time it is known to be gone.
        let gone = matches!(self.resume_if_stopped(), ChildState::Exited(_) | ChildState::Lost);
        while !self.closed {
            match self.link.receive(false) {
                Heard::Message(report, _) => self.hear(report),
                Heard::Nothing => break,
                Heard::Closed => self.closed = true,
            }
        }
        match self.state {
            KeeperState::Leaving if gone => self.state = KeeperState::Left,
            KeeperState::Held if gone => {
                self.state = KeeperState::Lost;
                if self.exit.is_none() || !self.keep_leftovers {
                    self.killing = true;
                    self.degradations.note(Degradation::KeeperLost);
                }
                let findable = self.host.has_procfs() || reaper::is_exclusive();
                let killed = findable.then_some(Exit::Signal(Signal::KILL.number()));
                self.exit.get_or_insert(killed.unwrap_or(Exit::Unknown));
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
            Report::Hello | Report::Started(_) | Report::Failed(_) | Report::Unfit(_) => {}
        }
    }

    fn ask(&self, request: Request) -> bool {
        self.resume_if_stopped();
        self.send(request, &[])
    }

    /// This fails when the keeper is gone, which the next status check deals with.
    fn send(&self, request: Request, fds: &[BorrowedFd<'_>]) -> bool {
        request.revision() <= self.revision && self.link.send(request, fds).is_ok()
    }

    /// If a main process has outlived the child, whether the loop will be woken when it exits.
    fn await_main(&mut self) -> Option<bool> {
        if self.mains.is_empty() || self.exit.is_none() || self.state != KeeperState::Held {
            return None;
        }
        let wakes = self.mains.watch(&self.host, &mut self.trace, self.registration.as_ref());
        match wakes {
            // The keeper reports its status, unless another member reaps it.
            Some(_) => self.exit = Some(Exit::Unknown),
            None => self.syncing = self.ask(Request::Sync),
        }
        wakes
    }

    /// The process that every orphan of the tree goes to.
    fn root(&self) -> Result<Stat, Fault> {
        match (self.state, &self.keeper) {
            (KeeperState::Held, Some(keeper)) => {
                let root = self.host.stat(keeper.pid());
                if self.resume_if_stopped() == ChildState::Lost { Err(Fault::Gone) } else { root }
            }
            (KeeperState::Lost, _) if reaper::is_exclusive() => self.host.stat(std::process::id()),
            _ => Err(Fault::Gone),
        }
    }

    /// Finds the members. Returns the root, and whether there may be more to find.
    fn look(&mut self) -> (Option<Stat>, bool) {
        let (host, pid) = (self.host, self.pid);
        if !host.has_procfs() {
            return (None, false);
        }
        self.trace.refresh(&host);
        let known = self.trace.all().len();
        let mut unsure = false;
        // Without a keeper, a member that is still in the group shows that the id is still ours.
        let witness = self.trace.all().iter().find(|member| member.group == pid);
        let witness = witness.filter(|_| self.state == KeeperState::Lost && self.own_group);
        if let Some(&witness) = witness {
            let scan_group = host.scan_group(pid, host.now());
            self.trace.enlist_beside(&host, &witness, &scan_group.pids);
            unsure = scan_group.stale_until.is_some();
        }
        let root = self.root();
        self.trace.partial |= root == Err(Fault::Failed);
        let root = root.ok();
        self.trace.descend(&host, root.as_ref());
        (root, unsure || self.trace.all().len() > known)
    }

    /// Does the work of a keeper that has died. Returns whether the tree is empty.
    fn sweep(&mut self) -> bool {
        let (root, unsure) = self.look();
        if self.killing {
            self.trace.freeze(&self.host, root.as_ref());
            (self.trace).signal(&self.host, Signal::KILL, |_| true, &mut self.degradations);
            // Unseen, the child can be named safely only if it has become our own.
            let child = self.host.open(self.pid).ok();
            let child = child.filter(|_| reaper::is_exclusive());
            if let Some(child) = child.filter(|child| self.host.peek(child) != ChildState::Lost) {
                if self.own_group {
                    let _ = self.host.kill_group(&child, Signal::KILL);
                }
                let _ = self.host.kill(&child, Signal::KILL);
            }
        }
        !unsure && self.trace.alive().next().is_none()
    }
}

impl Process for KeeperTree {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn attach(&mut self, registration: &Registration) -> io::Result<()> {
        self.watched =
            (self.keeper.as_ref()).is_some_and(|keeper| self.host.watch(keeper, registration));
        self.registration = Some(registration.clone());
        registration.watch(self.link.as_fd())
    }

    fn status(&mut self, now: Time) -> TreeStatus {
        self.listen();
        let main = self.await_main();
        if main.is_some() || self.syncing && self.state == KeeperState::Held && !self.closed {
            let recheck = (main == Some(false)).then(|| self.backoff.next(now));
            return TreeStatus { exit: None, empty: false, recheck };
        }
        let (empty, poll) = match self.state {
            KeeperState::Held | KeeperState::Leaving => (false, self.closed && !self.watched),
            KeeperState::Left => (true, false),
            KeeperState::Lost => {
                let empty = self.sweep();
                (empty, !empty)
            }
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
        if !self.mains.signal(&self.host, &mut self.trace, signal, &mut self.degradations) {
            self.ask(Request::SignalChild(signal.number()));
        }
    }

    fn terminate_child(&mut self, signal: Signal) {
        self.ask(Request::Terminating);
        self.signal_child(signal);
    }

    fn set_main(&mut self, pid: u32) {
        self.look();
        if self.mains.name(&self.trace, pid) && pid != self.pid {
            self.ask(Request::Main(pid));
        }
    }

    fn may_include(&mut self, pid: u32) -> bool {
        let keeper = self.keeper.as_ref().filter(|_| self.state == KeeperState::Held);
        let Some(keeper) = keeper.filter(|_| pid != self.pid && self.host.has_procfs()) else {
            return true;
        };
        // The keeper counts, because `systemd-notify` speaks in its parent's name.
        trace::lineage(&self.host, pid).any(|it| it.ok().is_none_or(|it| it.pid == keeper.pid()))
    }

    fn signal_handlers(&mut self, signal: Signal) -> Option<usize> {
        self.look();
        self.trace.signal_handlers(&self.host, signal, &mut self.degradations)
    }

    fn written(&mut self) -> Option<Written> {
        let (keeper, _) = self.look();
        self.trace.written(&self.host, keeper.filter(|_| self.state == KeeperState::Held).as_ref())
    }

    fn share_output(&mut self, number: u8, source: BorrowedFd<'_>, to: Option<BorrowedFd<'_>>) {
        let fds: Vec<_> = [source].into_iter().chain(to).collect();
        self.send(Request::ShareOutput(number), &fds);
    }

    fn unshare_output(&mut self, number: u8) {
        if self.state == KeeperState::Held {
            self.ask(Request::UnshareOutput(number));
        }
    }

    fn signal_group(&mut self, signal: Signal) {
        self.ask(Request::SignalGroup(signal.number()));
    }

    fn signal_tree(&mut self, _: Time, signal: Signal, resume: bool) -> usize {
        self.look();
        self.killing |= signal == Signal::KILL;
        let spared = if resume { self.trace.nested() } else { Default::default() };
        let chosen = |member: &Stat| signal == Signal::KILL || !spared.contains(&member.pid);
        // The keeper sends each signal once. Only SIGKILL is safe to send twice.
        let direct = self.state == KeeperState::Lost || signal == Signal::KILL;
        let sent = if direct { signal } else { Signal::PROBE };
        let reached = self.trace.signal(&self.host, sent, chosen, &mut self.degradations);
        if direct && resume {
            self.trace.signal(&self.host, Signal::CONT, |_| true, &mut self.degradations);
        }
        self.ask(Request::SignalTree { signal: signal.number(), resume });
        reached.max(usize::from(!self.host.has_procfs() && self.state == KeeperState::Held))
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        if !self.host.has_procfs() {
            self.resume_if_stopped();
            self.degradations.note(Degradation::Hidden);
            return None;
        }
        let (keeper, _) = self.look();
        let keeper = keeper.filter(|_| self.state == KeeperState::Held);
        Some(self.meter.sample(&self.host, &self.trace, keeper.as_ref()))
    }

    fn traced(&self) -> Vec<Stat> {
        self.trace.alive().copied().collect()
    }

    fn source(&self) -> Option<Box<dyn Source>> {
        self.host.source()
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
        self.trace.describe(&self.host)
    }

    fn containment(&self) -> Containment {
        let lost = self.state == KeeperState::Lost && !reaper::is_exclusive();
        match self.host.has_procfs() {
            true if lost => Containment::Traced,
            true => Containment::Tree,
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

    fn leave_relay(&mut self, source: OwnedFd, destination: Option<OwnedFd>) -> io::Result<()> {
        let fds: Vec<_> = [&source].into_iter().chain(&destination).map(AsFd::as_fd).collect();
        (self.link.send(Request::Relay, &fds)).or_else(|_| relay(source, destination).map(drop))
    }

    fn release(self: Box<Self>) {
        self.ask(Request::Release);
    }

    fn destroy(mut self: Box<Self>) {
        self.signal_tree(self.host.now(), Signal::KILL, false);
        for pause in backoff::kill_backoff() {
            if self.status(self.host.now()).empty {
                break;
            }
            self.host.sleep(pause);
        }
    }
}

impl Drop for KeeperTree {
    fn drop(&mut self) {
        self.resume_if_stopped();
        if let Some(keeper) = self.keeper.take() {
            let_go(&self.host, keeper);
        }
    }
}
