//! A child that has been started: its tree, its output and its sd_notify socket.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;

use unwedge_core::{Input, Notification, Step, Time, Verdict};

use super::capture::Tail;
use super::hook::Hook;
use super::progress_file::ProgressFile;
use super::tap::Tap;
use crate::engine::decider::Witness;
use crate::engine::flow::{Effort, Flow};
use crate::engine::inbox::Seat;
use crate::engine::source::{Ready, Source};
use crate::handle::mailbox::Mailbox;
use crate::handle::outcome::Findings;
use crate::os::{Pipe, Process};
use crate::{Event, Signal, Snapshot};

/// How much of the last output a verdict shows.
const LAST_OUTPUT: usize = 1024;
/// How many datagrams are read in one turn. The kernel queues about ten, or 512 under systemd.
const DATAGRAMS: usize = 512;

pub(crate) struct Running {
    tree: Tree,
    pub taps: [Tap; 2],
    pub notify: Option<Box<dyn Pipe>>,
    pub progress_file: Option<Box<ProgressFile>>,
    pub hook: Option<Box<Hook>>,
    /// The last part of its path, if there is a journal to name it in.
    pub program: Option<Box<str>>,
    pub terminate: Signal,
    pub dump: Option<Signal>,
    tail: Tail,
    stage: Stage,
    stopped: Option<Signal>,
    /// Whether we have stopped reading its output, so that what is unwritten is all there is.
    deaf: bool,
    recheck: Option<Time>,
    bequests: Vec<(OwnedFd, Option<OwnedFd>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    Leftovers,
    Empty,
}

/// A process that is destroyed if it is dropped before it is released.
pub(crate) struct Tree {
    process: Option<Box<dyn Process>>,
    /// For an adopted child: collects its status through the type that spawned it.
    pub reap: Option<Box<dyn FnOnce() + Send>>,
}

impl Tree {
    pub fn new(process: Box<dyn Process>) -> Self {
        Self { process: Some(process), reap: None }
    }

    pub fn process(&mut self) -> &mut dyn Process {
        self.process.as_deref_mut().expect("only `release` takes it, and that consumes the tree")
    }

    pub fn release(mut self) {
        self.process.take().into_iter().for_each(Process::release);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.process.take().into_iter().for_each(Process::destroy);
        self.reap.take().into_iter().for_each(|reap| reap());
    }
}

impl Running {
    pub fn new(tree: Tree, taps: [Tap; 2]) -> Self {
        Self {
            tree,
            taps,
            notify: None,
            progress_file: None,
            hook: None,
            program: None,
            terminate: Signal::TERM,
            dump: None,
            tail: Tail::new(LAST_OUTPUT),
            stage: Stage::Running,
            stopped: None,
            deaf: false,
            recheck: None,
            bequests: Vec::new(),
        }
    }

    pub fn alarm(&self) -> Option<Time> {
        let file = self.progress_file.as_ref().map(|file| file.next_check);
        let hook = self.hook.as_ref().and_then(|hook| hook.recheck);
        [self.recheck, file, hook].into_iter().flatten().min()
    }

    pub fn pump(
        &mut self,
        source: Source,
        effort: Effort,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let tap = match source {
            Source::Stdout => &mut self.taps[0],
            Source::Stderr => &mut self.taps[1],
            _ => return self.read_notifications(mailbox, witness, scratch),
        };
        if self.deaf {
            return Flow::Drained;
        }
        tap.pump(effort, mailbox, &mut self.tail, witness, scratch)
    }

    fn read_notifications(
        &mut self,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let Some(socket) = &mut self.notify else { return Flow::Drained };
        // One byte more than the limit, so that a datagram that was cut short is seen to be.
        let buffer = &mut scratch[..=Notification::MAX_LEN];
        for _ in 0..DATAGRAMS {
            let notification = match socket.read(buffer) {
                Ok(length) => Notification::parse(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Flow::Drained,
                Err(_) => break,
            };
            notification.inputs().for_each(|input| witness.tell(input));
            let status = notification.status().map(|status| Event::Status(status.into()));
            let stopping = notification.inputs().any(|input| input == Input::Stopping);
            mailbox.deliver(status.into_iter().chain(stopping.then_some(Event::Stopping)));
        }
        Flow::More
    }

    pub fn check_helpers(&mut self, ready: Ready, effort: Effort, witness: &mut Witness<'_>) {
        if let Some(file) = &mut self.progress_file
            && (effort == Effort::Look || file.next_check <= witness.now)
            && file.check(witness.now)
        {
            witness.tell(Input::Output);
        }
        if (ready.has(Source::Helper) || ready.has(Source::Alarm))
            && self.hook.take_if(|hook| hook.has_finished(witness.now)).is_some()
        {
            witness.tell(Input::Dumped);
        }
    }

    /// What the core has yet to hear of the child's exit and the end of its tree.
    pub fn census(
        &mut self,
        effort: Effort,
        mailbox: &Mailbox,
        findings: &mut Findings,
        now: Time,
    ) -> Option<Input> {
        if self.stage == Stage::Empty {
            return None;
        }
        let census = self.tree.process().census(now);
        self.recheck = census.recheck.filter(|_| !census.empty);
        self.warn(mailbox);
        let stopped = self.tree.process().stopped().and_then(Signal::from_number);
        if std::mem::replace(&mut self.stopped, stopped) != stopped {
            mailbox.deliver(stopped.map(Event::Suspended));
        }
        // A decision will not wait for a scan, and must not blame a child that has exited.
        let unconfirmed = self.tree.process().exit().filter(|_| effort == Effort::Look);
        let exit = census.exit.or(unconfirmed)?;
        let stage = if census.empty { Stage::Empty } else { Stage::Leftovers };
        match (std::mem::replace(&mut self.stage, stage), stage) {
            (Stage::Running, Stage::Leftovers) => {
                findings.leftovers = self.tree.process().members(now);
                Some(Input::Exited { exit, leftovers: true })
            }
            (Stage::Running, _) => Some(Input::Exited { exit, leftovers: false }),
            (_, Stage::Empty) => Some(Input::Gone),
            _ => None,
        }
    }

    pub fn sample(&mut self, mailbox: &Mailbox, witness: &mut Witness<'_>) {
        if let Some(sample) = self.tree.process().sample(witness.now) {
            witness.tell(Input::Sample(sample));
        }
        self.warn(mailbox);
    }

    pub fn signal(&mut self, signal: Signal) {
        self.tree.process().signal_child(signal.number());
    }

    pub fn signal_group(&mut self, signal: Signal) {
        self.tree.process().signal_group(signal.number());
    }

    pub fn signal_tree(&mut self, signal: Signal, now: Time) {
        self.tree.process().signal_tree(now, signal.number(), false);
    }

    /// Records what the tree is doing, before the ladder disturbs it.
    pub fn convicted(&mut self, verdict: Verdict, now: Time) -> Snapshot {
        let snapshot = Snapshot::new(self.tree.process().describe(now), self.tail.to_vec());
        if let Some(hook) = &mut self.hook {
            hook.brief(self.tree.process().pid(), verdict, &snapshot);
        }
        snapshot
    }

    /// Returns how many processes were signalled.
    pub fn take_step(
        &mut self,
        step: Step,
        seat: &Seat,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
    ) -> usize {
        let signal = match step {
            Step::Dump => self.dump,
            Step::Terminate => Some(self.terminate),
            Step::Kill => Some(Signal::KILL),
            _ => None,
        };
        // A stopped process leaves a signal pending, so its handler runs only once it is continued.
        let signalled = signal.map_or(0, |signal| {
            self.tree.process().signal_tree(witness.now, signal.number(), step != Step::Kill)
        });
        self.warn(mailbox);
        if step == Step::Dump {
            self.start_hook(seat, mailbox, witness);
        } else {
            self.hook = None;
        }
        signalled
    }

    fn start_hook(&mut self, seat: &Seat, mailbox: &Mailbox, witness: &mut Witness<'_>) {
        if let Some(Err(error)) = self.hook.as_mut().map(|hook| hook.start(seat, witness.now)) {
            mailbox.deliver([Event::Warning(format!("the on-stuck hook did not start: {error}"))]);
            self.hook = None;
        }
        if self.hook.is_none() && self.dump.is_none() {
            witness.tell(Input::Dumped);
        }
    }

    /// Returns the survivors.
    pub fn give_up(&mut self, now: Time) -> Vec<u32> {
        self.deaf = true;
        self.tree.process().members(now)
    }

    /// Nothing more is to be read. Leftovers that are `kept` get a relay for what they write.
    pub fn stop_reading(&mut self, kept: bool, witness: &mut Witness<'_>) {
        self.deaf = true;
        for tap in &mut self.taps {
            if kept {
                self.bequests.extend(tap.bequest(witness));
            }
            tap.close(witness);
        }
    }

    /// Whether the last of its output is still unwritten, and whether any has just been written.
    pub fn delivery(&mut self, witness: &mut Witness<'_>) -> (bool, bool) {
        let (mut behind, mut moved) = (false, false);
        for tap in &mut self.taps {
            if let Some(outlet) = tap.outlet() {
                behind |= self.deaf && outlet.is_behind();
                moved |= outlet.take_moved();
            }
            tap.check_outlet(witness);
        }
        (behind, moved)
    }

    pub fn finish(mut self: Box<Self>, mailbox: &Mailbox, findings: &mut Findings) {
        for (source, destination) in std::mem::take(&mut self.bequests) {
            if let Err(error) = self.tree.process().bequeath(source, destination) {
                let warning = format!("the leftovers' output cannot be relayed: {error}");
                mailbox.deliver([Event::Warning(warning)]);
            }
        }
        self.warn(mailbox);
        let Self { mut tree, taps: [mut stdout, mut stderr], .. } = *self;
        findings.containment = Some(tree.process().containment());
        tree.release();
        findings.output_error = stdout.error.take().or(stderr.error.take());
        (findings.stdout, findings.stderr) = (stdout.into_captured(), stderr.into_captured());
    }

    fn warn(&mut self, mailbox: &Mailbox) {
        while let Some(hindrance) = self.tree.process().hindrance() {
            tracing::warn!(pid = mailbox.pid, "{hindrance}");
            mailbox.deliver([Event::Warning(hindrance.to_string())]);
        }
    }
}
