//! A tree that a keeper holds, as its owner sees it.
//!
//! The keeper reaps and signals. The owner looks for itself, so that no call waits for the keeper
//! and so that the tree can still be killed when the keeper is.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use unwedge_core::{Exit, Sample, Time};

use super::link::{Heard, Link, Report, Request};
use crate::os::host::{Handle, Host};
use crate::os::kernel::{Fault, Kernel, Standing, Stat, Written, let_go};
use crate::os::main_process::MainProcesses;
use crate::os::member::Hindrances;
use crate::os::meter::Meter;
use crate::os::pace::{self, Pace};
use crate::os::source::Source;
use crate::os::trace::{self, Trace};
use crate::os::{Bell, Census, Containment, Hindrance, Launch, Member, Process, bequest, reaper};

/// A [`Process`] with a keeper. To drop it is, to the keeper, the death of its owner.
#[derive(Debug)]
pub(super) struct Held {
    host: Host,
    /// Taken only when this is dropped.
    keeper: Option<Handle>,
    link: Link,
    /// Which requests the keeper knows.
    revision: u8,
    bell: Option<Bell>,
    pid: u32,
    mains: MainProcesses<Host>,
    /// Whether the keeper may have yet to report the exit of a main process.
    syncing: bool,
    own_group: bool,
    keep_leftovers: bool,
    custody: Custody,
    exit: Option<Exit>,
    stopped: Option<i32>,
    /// Whether a census has told of the exit.
    announced: bool,
    /// Whether the link has closed, so that only the keeper's exit is still to come.
    closed: bool,
    /// Whether the bell rings when the keeper exits.
    watched: bool,
    killing: bool,
    pace: Pace,
    trace: Trace,
    meter: Meter,
    hindrances: Hindrances,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Custody {
    Held,
    /// The tree is empty, and the keeper is leaving.
    Leaving,
    /// The tree is empty, and the keeper has exited.
    Left,
    /// The keeper died while it held the tree.
    Lost,
}

impl Held {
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
        if host.sees() {
            let ours = || host.peek(&keeper) != Standing::Lost;
            trace.enlist(&host, &[pid], |child| child.parent == keeper.pid(), ours);
        }
        let held = Self {
            host,
            keeper: Some(keeper),
            link,
            revision,
            bell: None,
            pid,
            mains: MainProcesses::default(),
            syncing: false,
            own_group: !launch.share_group,
            keep_leftovers: launch.keep_leftovers,
            custody: Custody::Held,
            exit: None,
            stopped: None,
            announced: false,
            closed: false,
            watched: false,
            killing: false,
            pace: Pace::default(),
            trace,
            meter: Meter::default(),
            hindrances: Hindrances::default(),
        };
        held.link.0.set_nonblocking(true)?;
        Ok(Box::new(held))
    }

    /// How the keeper stands. One that was stopped is continued, or nothing would be reaped.
    fn rouse(&self) -> Standing {
        let Some(keeper) = &self.keeper else {
            return Standing::Lost;
        };
        let standing = self.host.peek(keeper);
        if matches!(standing, Standing::Stopped(_)) {
            let _ = self.host.kill(keeper, libc::SIGCONT);
        }
        standing
    }

    fn listen(&mut self) {
        // In this order, all that a keeper said has been heard by the time it is known to be gone.
        let gone = matches!(self.rouse(), Standing::Exited(_) | Standing::Lost);
        while !self.closed {
            match self.link.receive(false) {
                Heard::Message(report, _) => self.hear(report),
                Heard::Nothing => break,
                Heard::Closed => self.closed = true,
            }
        }
        match self.custody {
            Custody::Leaving if gone => self.custody = Custody::Left,
            Custody::Held if gone => {
                self.custody = Custody::Lost;
                if self.exit.is_none() || !self.keep_leftovers {
                    self.killing = true;
                    self.hindrances.note(Hindrance::KeeperLost);
                }
                let findable = self.host.sees() || reaper::is_exclusive();
                let killed = findable.then_some(Exit::Signal(libc::SIGKILL));
                self.exit.get_or_insert(killed.unwrap_or(Exit::Unknown));
            }
            _ => {}
        }
    }

    fn hear(&mut self, report: Report) {
        match report {
            Report::Stopped(signal) => self.stopped = signal,
            Report::Exited(code) => self.exit = Some(Exit::Code(code)),
            Report::Killed(signal) => self.exit = Some(Exit::Signal(signal)),
            Report::NotPermitted(pid) => self.hindrances.note(Hindrance::NotPermitted(pid)),
            Report::Empty => self.custody = Custody::Leaving,
            Report::Synced => self.syncing = false,
            Report::Hello | Report::Started(_) | Report::Failed(_) | Report::Unfit(_) => {}
        }
    }

    fn ask(&self, request: Request) -> bool {
        self.rouse();
        self.send(request, &[])
    }

    /// This fails when the keeper is gone, which the next census deals with.
    fn send(&self, request: Request, fds: &[BorrowedFd<'_>]) -> bool {
        request.revision() <= self.revision && self.link.send(request, fds).is_ok()
    }

    /// If a main process has outlived the child, whether the bell will ring when it exits.
    fn await_main(&mut self) -> Option<bool> {
        if self.mains.is_empty() || self.exit.is_none() || self.custody != Custody::Held {
            return None;
        }
        let rings = self.mains.watch(&self.host, &mut self.trace, self.bell.as_ref());
        match rings {
            // The keeper reports its status, unless another member reaps it.
            Some(_) => self.exit = Some(Exit::Unknown),
            None => self.syncing = self.ask(Request::Sync),
        }
        rings
    }

    /// The process that every orphan of the tree goes to.
    fn root(&self) -> Result<Stat, Fault> {
        match (self.custody, &self.keeper) {
            (Custody::Held, Some(keeper)) => {
                let root = self.host.stat(keeper.pid());
                if self.rouse() == Standing::Lost { Err(Fault::Gone) } else { root }
            }
            (Custody::Lost, _) if reaper::is_exclusive() => self.host.stat(std::process::id()),
            _ => Err(Fault::Gone),
        }
    }

    /// Finds the members. Returns the root, and whether there may be more to find.
    fn look(&mut self) -> (Option<Stat>, bool) {
        let (host, pid) = (self.host, self.pid);
        if !host.sees() {
            return (None, false);
        }
        self.trace.refresh(&host);
        let known = self.trace.all().len();
        let mut unsure = false;
        // Without a keeper, a member that is still in the group shows that the id is still ours.
        let witness = self.trace.all().iter().find(|member| member.group == pid);
        let witness = witness.filter(|_| self.custody == Custody::Lost && self.own_group);
        if let Some(&witness) = witness {
            let roster = host.roster(pid, host.now());
            self.trace.enlist_beside(&host, &witness, &roster.pids);
            unsure = roster.stale_until.is_some();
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
            (self.trace).signal(&self.host, libc::SIGKILL, |_| true, &mut self.hindrances);
            // Unseen, the child can be named safely only if it has become our own.
            let child = self.host.open(self.pid).ok();
            let child = child.filter(|_| reaper::is_exclusive());
            if let Some(child) = child.filter(|child| self.host.peek(child) != Standing::Lost) {
                if self.own_group {
                    let _ = self.host.kill_group(&child, libc::SIGKILL);
                }
                let _ = self.host.kill(&child, libc::SIGKILL);
            }
        }
        !unsure && self.trace.alive().next().is_none()
    }
}

impl Process for Held {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn attach(&mut self, bell: &Bell) -> io::Result<()> {
        self.watched = (self.keeper.as_ref()).is_some_and(|keeper| self.host.watch(keeper, bell));
        self.bell = Some(bell.clone());
        bell.watch(self.link.as_fd())
    }

    fn census(&mut self, now: Time) -> Census {
        self.listen();
        let main = self.await_main();
        if main.is_some() || self.syncing && self.custody == Custody::Held && !self.closed {
            let recheck = (main == Some(false)).then(|| self.pace.next(now));
            return Census { exit: None, empty: false, recheck };
        }
        let (empty, poll) = match self.custody {
            Custody::Held | Custody::Leaving => (false, self.closed && !self.watched),
            Custody::Left => (true, false),
            Custody::Lost => {
                let empty = self.sweep();
                (empty, !empty)
            }
        };
        if empty {
            self.exit.get_or_insert(Exit::Unknown);
        }
        // The keeper is waited for, so that what the tree used is charged to us and not to init.
        self.announced |= self.exit.is_some() && self.custody != Custody::Leaving;
        Census {
            exit: self.exit.filter(|_| self.announced),
            empty,
            recheck: poll.then(|| self.pace.next(now)),
        }
    }

    fn signal_child(&mut self, signal: i32) {
        if !self.mains.signal(&self.host, &mut self.trace, signal, &mut self.hindrances) {
            self.ask(Request::SignalChild(signal));
        }
    }

    fn terminate_child(&mut self, signal: i32) {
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
        let keeper = self.keeper.as_ref().filter(|_| self.custody == Custody::Held);
        let Some(keeper) = keeper.filter(|_| pid != self.pid && self.host.sees()) else {
            return true;
        };
        // The keeper counts, because `systemd-notify` speaks in its parent's name.
        trace::lineage(&self.host, pid).any(|it| it.ok().is_none_or(|it| it.pid == keeper.pid()))
    }

    fn signal_handlers(&mut self, signal: i32) -> Option<usize> {
        self.look();
        self.trace.signal_handlers(&self.host, signal, &mut self.hindrances)
    }

    fn written(&mut self) -> Option<Written> {
        let (keeper, _) = self.look();
        self.trace.written(&self.host, keeper.filter(|_| self.custody == Custody::Held).as_ref())
    }

    fn share_output(&mut self, number: u8, source: BorrowedFd<'_>, to: Option<BorrowedFd<'_>>) {
        let fds: Vec<_> = [source].into_iter().chain(to).collect();
        self.send(Request::ShareOutput(number), &fds);
    }

    fn unshare_output(&mut self, number: u8) {
        if self.custody == Custody::Held {
            self.ask(Request::UnshareOutput(number));
        }
    }

    fn signal_group(&mut self, signal: i32) {
        self.ask(Request::SignalGroup(signal));
    }

    fn signal_tree(&mut self, _: Time, signal: i32, resume: bool) -> usize {
        self.look();
        self.killing |= signal == libc::SIGKILL;
        let spared = if resume { self.trace.nested() } else { Default::default() };
        let chosen = |member: &Stat| signal == libc::SIGKILL || !spared.contains(&member.pid);
        // The keeper sends each signal once. Only SIGKILL is safe to send twice.
        let direct = self.custody == Custody::Lost || signal == libc::SIGKILL;
        let sent = if direct { signal } else { 0 };
        let reached = self.trace.signal(&self.host, sent, chosen, &mut self.hindrances);
        if direct && resume {
            self.trace.signal(&self.host, libc::SIGCONT, |_| true, &mut self.hindrances);
        }
        self.ask(Request::SignalTree { signal, resume });
        reached.max(usize::from(!self.host.sees() && self.custody == Custody::Held))
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        if !self.host.sees() {
            self.rouse();
            self.hindrances.note(Hindrance::Hidden);
            return None;
        }
        let (keeper, _) = self.look();
        let keeper = keeper.filter(|_| self.custody == Custody::Held);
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
        let lost = self.custody == Custody::Lost && !reaper::is_exclusive();
        match self.host.sees() {
            true if lost => Containment::Traced,
            true => Containment::Tree,
            false if self.own_group && !lost => Containment::Group,
            false => Containment::Child,
        }
    }

    fn stopped(&self) -> Option<i32> {
        self.stopped.filter(|_| self.exit.is_none())
    }

    fn hindrance(&mut self) -> Option<Hindrance> {
        self.hindrances.next()
    }

    fn bequeath(&mut self, source: OwnedFd, destination: Option<OwnedFd>) -> io::Result<()> {
        let fds: Vec<_> = [&source].into_iter().chain(&destination).map(AsFd::as_fd).collect();
        (self.link.send(Request::Relay, &fds))
            .or_else(|_| bequest::relay(source, destination).map(drop))
    }

    fn release(self: Box<Self>) {
        self.ask(Request::Release);
    }

    fn destroy(mut self: Box<Self>) {
        self.signal_tree(self.host.now(), libc::SIGKILL, false);
        for pause in pace::last_rites() {
            if self.census(self.host.now()).empty {
                break;
            }
            self.host.sleep(pause);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.rouse();
        if let Some(keeper) = self.keeper.take() {
            let_go(&self.host, keeper);
        }
    }
}
