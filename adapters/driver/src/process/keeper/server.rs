//! The keeper's decisions.
//!
//! On Linux it is a subreaper, so every orphan of the tree becomes its child: the tree is empty
//! exactly when the keeper has no children. Without subreapers a [`Tracker`] says who is left.

use std::ops::ControlFlow;
use std::time::Duration;

use unwedge_core::{Exit, Time};

use super::tracker::Tracker;
use crate::process::main_process::MOST_NAMED;
use crate::process::member::{Degradation, Degradations};
use crate::process::trace::Trace;
use crate::sys::{ChildState, Fault, Heard, KeeperCalls, KeeperOptions, Kernel};
use crate::sys::{Report, Request, Signal, Stat};

/// A keeper that has started its child.
#[derive(Debug)]
pub struct KeeperServer<K, C> {
    kernel: K,
    pub(super) calls: C,
    options: KeeperOptions,
    /// Whether the owner is still there to say what to do.
    pub(super) attended: bool,
    /// The child, until it has exited.
    child: Option<u32>,
    /// The child's own group, until we have no child in it.
    group: Option<u32>,
    /// Where orphans do not come to us.
    tracker: Option<Tracker>,
    stage: Stage,
    /// The members whose exits are reported as the child's is.
    mains: Vec<Stat>,
    /// Whether the child has been named a main process too.
    child_is_main: bool,
    main_has_exited: bool,
    /// The other exits that this step has reaped. A request that is still unread may name one.
    unnamed_exits: Vec<(u32, Report)>,
    sync_requested: bool,
    /// Whether the child has been asked to end, and the others are to be once it has.
    rest_to_terminate: bool,
    degradations: Degradations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Watching,
    /// The owner has had the tree told to end.
    Terminated,
    /// The owner is gone, and the tree has until then.
    Grace(Time),
    /// Since then, whatever is found is killed.
    Killing(Time),
    Released,
}

impl<K: Kernel, C: KeeperCalls> KeeperServer<K, C> {
    /// Holds the tree of `child`, which leads a process group if `own_group`.
    pub fn new(kernel: K, calls: C, child: u32, own_group: bool, options: KeeperOptions) -> Self {
        Self {
            tracker: (!kernel.has_subreapers()).then(|| Tracker::new(child, own_group)),
            kernel,
            calls,
            options,
            attended: true,
            child: Some(child),
            group: own_group.then_some(child),
            stage: Stage::Watching,
            mains: Vec::new(),
            child_is_main: false,
            main_has_exited: false,
            unnamed_exits: Vec::new(),
            sync_requested: false,
            rest_to_terminate: false,
            degradations: Degradations::default(),
        }
    }

    /// Does all that is due, without blocking. Returns how long to wait for a request or a change
    /// in a child or, once the tree is empty or released, whether the keeper removed it.
    pub fn step(&mut self) -> ControlFlow<bool, Option<Duration>> {
        if !self.reap() {
            return ControlFlow::Break(matches!(self.stage, Stage::Grace(_) | Stage::Killing(_)));
        }
        if std::mem::take(&mut self.sync_requested) {
            self.report(Report::Synced);
        }
        self.obey();
        if self.attended && self.calls.owner_has_exited() {
            // Its last words may have come since we listened.
            self.obey();
            self.on_owner_exit();
        }
        if !self.attended && self.child.is_none() && std::mem::take(&mut self.rest_to_terminate) {
            self.signal_tree(self.options.terminate, true);
        }
        let now = self.kernel.now();
        if matches!(self.stage, Stage::Grace(until) if now >= until) {
            self.stage = Stage::Killing(now);
        }
        let timeout = match self.stage {
            Stage::Released => return ControlFlow::Break(false),
            _ if self.sync_requested => Some(Duration::ZERO),
            Stage::Watching | Stage::Terminated => None,
            Stage::Grace(until) => Some(until.since(now)),
            Stage::Killing(since) => {
                self.signal_tree(Signal::KILL, false);
                // Each death wakes us anyway; what will not die gets ever less attention.
                let pause = now.since(since) / 4;
                Some(pause.clamp(Duration::from_millis(2), Duration::from_secs(60)))
            }
        };
        while let Some(degradation) = self.degradations.next() {
            if let Degradation::NotPermitted(pid) = degradation {
                self.report(Report::NotPermitted(pid));
            }
        }
        let next_look = self.tracker.as_ref().and_then(|it| it.timeout(&self.calls, now));
        ControlFlow::Continue(timeout.into_iter().chain(next_look).min())
    }

    /// Reaps what has exited and tells of the child. Returns whether anything is left.
    fn reap(&mut self) -> bool {
        // One that another member has reaped must not be mistaken for a successor to its id.
        self.mains.retain(|main| self.kernel.stat(main.pid).is_ok_and(|now| now.is(main)));
        let (inhabited, news) = self.follow().unwrap_or_else(|| self.wait_for_children());
        if !inhabited {
            self.report(Report::Empty);
        }
        if let Some(news) = news {
            self.report(news);
        }
        self.group.take_if(|group| self.child.is_none() && !self.calls.has_child_in(*group));
        inhabited
    }

    /// Whether anything is left, and what there is to tell of the child, as a subreaper finds them.
    fn wait_for_children(&mut self) -> (bool, Option<Report>) {
        let (mut stopped, mut exited) = (None, None);
        self.unnamed_exits.clear();
        let inhabited = loop {
            let (pid, state) = match self.calls.wait_any() {
                Ok(Some(found)) => found,
                none => break none.is_ok(),
            };
            let (exit, stop) = describe(state);
            if Some(pid) == self.child {
                self.child = self.child.filter(|_| exit.is_none());
                stopped = Some(stop);
                // The status of a child that only launched the main process must not replace that one's.
                exited = exited.or(exit.filter(|_| self.child_is_main || !self.main_has_exited));
            } else if exit.is_some() && self.mains.iter().any(|main| main.pid == pid) {
                self.mains.retain(|main| main.pid != pid);
                (exited, self.main_has_exited) = (exit, true);
            } else {
                self.unnamed_exits.extend(exit.map(|exit| (pid, exit)));
            }
        };
        (inhabited, exited.or(stopped))
    }

    /// The same as the tracker finds them, if there is one.
    fn follow(&mut self) -> Option<(bool, Option<Report>)> {
        let tracker = self.tracker.as_mut()?;
        let change = tracker.update(&self.kernel, &self.calls);
        let inhabited = tracker.is_inhabited();
        for orphan in tracker.take_orphans() {
            self.report(Report::Orphan(orphan.pid, orphan.born));
        }
        if !inhabited {
            // At last, so that what the child used is charged to the owner.
            let _ = self.calls.wait_any();
        }
        let (exit, stop) = change.map(describe).unzip();
        self.child = self.child.filter(|_| exit.flatten().is_none());
        Some((inhabited, exit.flatten().or(stop)))
    }

    fn name_main(&mut self, pid: u32) {
        if let Some(at) = self.unnamed_exits.iter().position(|(reaped, _)| *reaped == pid) {
            self.main_has_exited = true;
            let (_, exit) = self.unnamed_exits.swap_remove(at);
            return self.report(exit);
        }
        self.mains.drain(..self.mains.len().saturating_sub(MOST_NAMED - 1));
        self.mains.extend(self.kernel.stat(pid));
    }

    fn obey(&mut self) {
        while self.attended {
            let request = match self.calls.receive() {
                Heard::Message(request, _) => request,
                Heard::Nothing => break,
                Heard::Closed => return self.on_owner_exit(),
            };
            match request {
                Request::Plan(_) | Request::Start => self.on_owner_exit(),
                Request::SignalChild(signal) => self.signal_child(signal),
                Request::SignalGroup(signal) if self.signal_group(signal) => {}
                Request::SignalGroup(signal) => self.signal_child(signal),
                Request::SignalTree { signal: Signal::KILL, .. } => {
                    self.stage = Stage::Killing(self.kernel.now());
                }
                Request::SignalTree { signal, resume } => {
                    if signal == self.options.terminate {
                        self.note_terminated(false);
                    }
                    self.signal_tree(signal, resume);
                }
                Request::Terminating => self.note_terminated(true),
                Request::Main(pid) if Some(pid) == self.child => self.child_is_main = true,
                Request::Main(pid) => self.name_main(pid),
                Request::Sync => self.sync_requested = true,
                Request::Relay | Request::ShareOutput(_) | Request::UnshareOutput(_) => {}
                Request::Release => {
                    (self.attended, self.rest_to_terminate) = (false, false);
                    if !matches!(self.stage, Stage::Killing(_)) {
                        self.stage = Stage::Released;
                    }
                }
            }
        }
    }

    fn note_terminated(&mut self, only_the_child: bool) {
        self.rest_to_terminate = only_the_child;
        if self.stage == Stage::Watching {
            self.stage = Stage::Terminated;
        }
    }

    /// Goes on without the owner, which did not release the tree.
    fn on_owner_exit(&mut self) {
        if !std::mem::take(&mut self.attended) {
            return;
        }
        self.calls.replace_owner();
        let grace = Stage::Grace(self.kernel.now() + self.options.orphan_grace);
        let over = self.child.is_none() && self.mains.is_empty();
        self.stage = match self.stage {
            Stage::Watching if self.options.keep_leftovers && over => Stage::Released,
            Stage::Watching if self.options.child_first => {
                self.signal_child(self.options.terminate);
                self.signal_tree(Signal::CONT, false);
                self.rest_to_terminate = true;
                grace
            }
            Stage::Watching => {
                self.signal_tree(self.options.terminate, true);
                grace
            }
            // Many programs take a second request as an order to skip their clean-up.
            Stage::Terminated => grace,
            other => other,
        };
    }

    fn signal_child(&mut self, signal: Signal) {
        if let Some(child) = self.child {
            self.signal_own(child, signal);
        }
    }

    /// Returns whether it reached the child's own group.
    fn signal_group(&self, signal: Signal) -> bool {
        self.group.is_some_and(|group| self.calls.kill_group(group, signal).is_ok())
    }

    fn signal_own(&mut self, pid: u32, signal: Signal) {
        if self.calls.kill(pid, signal) == Err(Fault::Denied) {
            self.degradations.note(Degradation::NotPermitted(pid));
        }
    }

    fn signal_tree(&mut self, signal: Signal, resume: bool) {
        match self.tracker.take() {
            Some(mut tracker) => {
                let trace = tracker.find(&self.kernel, &self.calls, signal == Signal::KILL);
                self.signal_members(trace, signal, resume);
                self.tracker = Some(tracker);
            }
            None => self.signal_descendants(signal, resume),
        }
    }

    fn signal_descendants(&mut self, signal: Signal, resume: bool) {
        let us =
            self.kernel.has_procfs().then(|| self.kernel.stat(self.calls.pid()).ok()).flatten();
        if signal == Signal::KILL {
            // Quick enough to catch a process that forks and exits without pause.
            let children = us.and_then(|us| self.kernel.children(&us).ok());
            for pid in children.filter(|_| self.calls.lists_children()).unwrap_or_default() {
                self.signal_own(pid, signal);
            }
        }
        let mut trace = Trace::default();
        trace.descend(&self.kernel, us.as_ref());
        self.signal_members(&trace, signal, resume);
    }

    fn signal_members(&mut self, trace: &Trace, signal: Signal, resume: bool) {
        let (group, unseen) = (self.group, trace.alive().all(|it| Some(it.pid) != self.child));
        let mut spared = if resume { trace.nested() } else { Default::default() };
        for signal in [signal].into_iter().chain(resume.then_some(Signal::CONT)) {
            let is_spared = |member: &Stat| spared.contains(&member.pid);
            let grouped = !trace.alive().any(|it| is_spared(it) && Some(it.group) == group)
                && self.signal_group(signal);
            if signal == Signal::KILL || unseen && !grouped {
                self.signal_child(signal);
            }
            let chosen = |it: &Stat| (!grouped || Some(it.group) != group) && !is_spared(it);
            trace.signal(&self.kernel, signal, chosen, &mut self.degradations);
            spared.clear();
        }
    }

    fn report(&self, report: Report) {
        if self.attended {
            self.calls.report(report);
        }
    }
}

/// The report of a child's exit if it has exited, and that of whether it is stopped.
fn describe(state: ChildState) -> (Option<Report>, Report) {
    let (exit, stopper) = match state {
        ChildState::Exited(Exit::Code(code)) => (Some(Report::Exited(code)), None),
        ChildState::Exited(Exit::Signal(signal)) => (Some(Report::Killed(signal)), None),
        ChildState::Stopped(signal) => (None, Some(signal.number())),
        _ => (None, None),
    };
    (exit, Report::Stopped(stopper))
}
