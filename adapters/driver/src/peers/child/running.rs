//! A child that has been started: its tree, its output and its sd_notify socket.

use crate::sys::OwnedHandle;

use unwedge_core::{Health, Input, Step, Time, Verdict};

use super::examination::Examination;
use super::hook::Hook;
use super::notifications::{Manager, Notifications};
use super::progress_file::ProgressFile;
use super::stdio::file::OutputFile;
use super::stdio::reader::OutputReader;
use crate::engine::flow::{Effort, Flow};
use crate::engine::inbox::SlotGuard;
use crate::engine::recording_core::Witness;
use crate::engine::source::{Ready, Source};
use crate::handle::capture::Tail;
use crate::handle::mailbox::Mailbox;
use crate::handle::outcome::Findings;
use crate::process::Process;
use crate::{Error, Event, Signal, Snapshot};

/// How much of the last output a verdict shows.
const LAST_OUTPUT: usize = 1024;

pub(crate) struct Running {
    tree: TreeGuard,
    pub readers: [OutputReader; 2],
    pub output_files: Vec<OutputFile>,
    pub notify: Option<Box<Notifications>>,
    pub progress_file: Option<Box<ProgressFile>>,
    pub hook: Option<Box<Hook>>,
    pub examination: Examination,
    /// The last part of its path, if there is a journal to name it in.
    pub program: Option<Box<str>>,
    pub terminate: Signal,
    /// Whether that goes to the child alone at first.
    pub child_first: bool,
    /// Whether it has gone to the child, and is to go to the rest once the child has exited.
    rest_to_terminate: bool,
    pub dump: Option<Signal>,
    tail: Tail,
    last_output: Time,
    stage: Stage,
    stopped: Option<Signal>,
    /// Whether we have stopped reading its output, so that what is unwritten is all there is.
    reading_ended: bool,
    recheck: Option<Time>,
    handed_over: Vec<(OwnedHandle, Option<OwnedHandle>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    Leftovers,
    Empty,
}

/// A process that is destroyed if it is dropped before it is released.
pub(crate) struct TreeGuard {
    process: Option<Box<dyn Process>>,
    /// For an adopted child: collects its status through the type that spawned it.
    pub reap: Option<Box<dyn FnOnce() + Send>>,
}

impl TreeGuard {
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

impl Drop for TreeGuard {
    fn drop(&mut self) {
        self.process.take().into_iter().for_each(Process::destroy);
        self.reap.take().into_iter().for_each(|reap| reap());
    }
}

impl Running {
    pub fn new(tree: TreeGuard, readers: [OutputReader; 2]) -> Self {
        Self {
            tree,
            readers,
            output_files: Vec::new(),
            notify: None,
            progress_file: None,
            hook: None,
            examination: Examination::default(),
            program: None,
            terminate: Signal::TERM,
            child_first: false,
            rest_to_terminate: false,
            dump: None,
            tail: Tail::new(LAST_OUTPUT),
            last_output: Time::ZERO,
            stage: Stage::Running,
            stopped: None,
            reading_ended: false,
            recheck: None,
            handed_over: Vec::new(),
        }
    }

    pub fn alarm(&self) -> Option<Time> {
        let file = self.progress_file.as_ref().map(|file| file.next_check);
        let hook = self.hook.as_ref().and_then(|hook| hook.recheck);
        let output = self.output_files.iter().map(|file| file.next_check).min();
        let manager = self.notify.as_ref().and_then(|notify| notify.manager.as_ref()?.alarm());
        let [stdout, stderr] = self.readers.each_ref().map(OutputReader::alarm);
        [self.recheck, file, hook, output, manager, stdout, stderr].into_iter().flatten().min()
    }

    pub fn pump(
        &mut self,
        source: Source,
        effort: Effort,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let reader = match source {
            Source::Stdout => &mut self.readers[0],
            Source::Stderr => &mut self.readers[1],
            _ => return self.read_notifications(mailbox, witness, scratch),
        };
        if self.reading_ended {
            return Flow::Drained;
        }
        let flow = reader.pump(effort, mailbox, &mut self.tail, witness, scratch);
        if self.tail.take_changed() {
            self.last_output = witness.now;
        }
        flow
    }

    fn read_notifications(
        &mut self,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let Some(notify) = &mut self.notify else { return Flow::Drained };
        notify.read(self.tree.process(), mailbox, witness, scratch)
    }

    fn manager(&mut self) -> Option<&mut Manager> {
        self.notify.as_mut()?.manager.as_mut()
    }

    /// Attends to all that is polled, and to the hook.
    pub fn check_helpers(
        &mut self,
        ready: Ready,
        effort: Effort,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
    ) {
        let now = witness.now;
        let is_due = |check: Time| effort == Effort::Look || check <= now;
        if let Some(file) = &mut self.progress_file
            && is_due(file.next_check)
            && file.check(now)
        {
            witness.tell(Input::Output);
        }
        for file in self.output_files.iter_mut().filter(|file| is_due(file.next_check)) {
            if file.check(now, self.tree.process(), &mut self.tail) {
                witness.tell(Input::Output);
            }
        }
        if let Some(manager) = self.manager() {
            manager.flush(now);
        }
        if ready.has(Source::Helper) || ready.has(Source::Alarm) {
            match self.hook.as_mut().map(|hook| hook.has_finished(now)) {
                None | Some(Ok(false)) => {}
                Some(ended) => self.end_hook(ended.err(), mailbox, witness),
            }
        }
    }

    /// What the core has yet to hear of the child's exit and the end of its tree.
    pub fn status(
        &mut self,
        effort: Effort,
        mailbox: &Mailbox,
        findings: &mut Findings,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Option<Input> {
        if self.stage == Stage::Empty {
            return None;
        }
        let now = witness.now;
        let mut status = self.tree.process().status(now);
        let exited = status.exit.or(self.tree.process().exit()).is_some();
        if exited && !status.empty && self.stage == Stage::Running && self.notify.is_some() {
            // Its last words may name a successor.
            self.read_notifications(mailbox, witness, scratch);
            status = self.tree.process().status(now);
        }
        self.recheck = status.recheck.filter(|_| !status.empty);
        self.warn(mailbox);
        let stopped = self.tree.process().stopped();
        if std::mem::replace(&mut self.stopped, stopped) != stopped {
            mailbox.deliver(stopped.map(Event::Suspended));
        }
        // A decision will not wait for a scan, and must not blame a child that has exited.
        let unconfirmed = self.tree.process().exit().filter(|_| effort == Effort::Look);
        let exit = status.exit.or(unconfirmed)?;
        if std::mem::take(&mut self.rest_to_terminate) && !status.empty {
            self.tree.process().signal_tree(now, self.terminate, true);
        }
        let stage = if status.empty { Stage::Empty } else { Stage::Leftovers };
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
        if let Some(sample) = self.examination.sample(self.tree.process(), witness.now) {
            witness.tell(sample);
        }
        self.warn(mailbox);
    }

    pub fn inspect(&mut self, witness: &mut Witness<'_>) {
        if let Some(inspection) = self.examination.inspect(self.tree.process(), witness.now) {
            witness.tell(inspection);
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        self.tree.process().signal_child(signal);
    }

    pub fn signal_group(&mut self, signal: Signal) {
        self.tree.process().signal_group(signal);
    }

    pub fn signal_tree(&mut self, signal: Signal, now: Time) {
        self.tree.process().signal_tree(now, signal, false);
    }

    pub fn handle_health(&mut self, health: Health) {
        if let Some(manager) = self.manager() {
            manager.handle_health(health);
        }
    }

    /// Whether it has lately written output, of which none was progress.
    fn only_repeats(&self, verdict: Verdict, now: Time) -> bool {
        now.since(self.last_output) < verdict.evidence.since_progress / 2
            && self
                .readers
                .iter()
                .filter_map(OutputReader::filter)
                .any(|filter| filter.only_repeats())
    }

    /// Records what the tree is doing, before the ladder disturbs it.
    pub fn convicted(&mut self, verdict: Verdict, now: Time) -> Snapshot {
        let tree = self.tree.process().describe(now);
        let mut diagnosis = self.examination.diagnose(self.tree.process(), verdict, now);
        diagnosis.output_repeats = self.only_repeats(verdict, now);
        let snapshot = Snapshot::new(tree, self.tail.to_vec(), diagnosis);
        if let Some(hook) = &mut self.hook {
            hook.brief(self.tree.process().pid(), verdict, &snapshot);
        }
        snapshot
    }

    /// Returns how many processes were signalled.
    pub fn take_step(
        &mut self,
        step: Step,
        guard: &SlotGuard,
        mailbox: &Mailbox,
        witness: &mut Witness<'_>,
    ) -> usize {
        if let Some(manager) = self.manager() {
            manager.handle_leaving(witness.now);
        }
        // What it closes from now on is part of its end, which our own exit will tell of.
        self.readers.iter_mut().for_each(|reader| reader.on_close = None);
        let signalled = self.signal_step(step, witness.now);
        self.warn(mailbox);
        match self.hook.as_mut().filter(|_| step == Step::Dump) {
            Some(hook) => {
                if let Err(error) = hook.start(guard, witness.now) {
                    self.end_hook(Some(error), mailbox, witness);
                }
            }
            None if step == Step::Dump => self.end_hook(None, mailbox, witness),
            None => self.hook = None,
        }
        signalled
    }

    fn signal_step(&mut self, step: Step, now: Time) -> usize {
        let process = self.tree.process();
        self.rest_to_terminate =
            step == Step::Terminate && self.child_first && self.stage == Stage::Running;
        // A stopped process leaves a signal pending, so its handler runs only once it is continued.
        match (step, self.dump) {
            (Step::Dump, Some(dump)) => process
                .signal_handlers(dump)
                .unwrap_or_else(|| process.signal_tree(now, dump, true)),
            (Step::Terminate, _) if self.rest_to_terminate => {
                process.terminate_child(self.terminate);
                process.signal_tree(now, Signal::CONT, false).min(1)
            }
            (Step::Terminate, _) => process.signal_tree(now, self.terminate, true),
            (Step::Kill, _) => process.signal_tree(now, Signal::KILL, false),
            _ => 0,
        }
    }

    fn end_hook(&mut self, error: Option<Error>, mailbox: &Mailbox, witness: &mut Witness<'_>) {
        let warning = error.map(|error| format!("the on-stuck hook did not start: {error}"));
        mailbox.deliver(warning.map(Event::Warning));
        self.hook = None;
        // Nothing says when the dump that a signal asked for has been written.
        if self.dump.is_none() {
            witness.tell(Input::Dumped);
        }
    }

    /// Returns the survivors.
    pub fn give_up(&mut self, now: Time) -> Vec<u32> {
        self.reading_ended = true;
        self.tree.process().members(now)
    }

    /// Nothing more is to be read. Leftovers that are `kept` get a relay for what they write.
    pub fn stop_reading(&mut self, kept: bool, witness: &mut Witness<'_>) {
        self.reading_ended = true;
        for reader in &mut self.readers {
            if kept {
                self.handed_over.extend(reader.hand_over(witness));
            }
            reader.close(witness);
            reader.on_close = None;
        }
    }

    /// Whether the last of its output is still unwritten, and whether any has just been written.
    pub fn delivery(&mut self, witness: &mut Witness<'_>) -> (bool, bool) {
        let (mut behind, mut moved) = (false, false);
        for reader in &mut self.readers {
            if let Some(writer) = reader.writer() {
                behind |= self.reading_ended && writer.is_behind();
                moved |= writer.take_moved();
            }
            reader.check_writer(witness);
            reader.tidy(self.tree.process(), witness.now);
        }
        (behind, moved)
    }

    pub fn finish(mut self: Box<Self>, mailbox: &Mailbox, findings: &mut Findings) {
        for (source, destination) in std::mem::take(&mut self.handed_over) {
            if let Err(error) = self.tree.process().leave_relay(source, destination) {
                let warning = format!("the leftovers' output cannot be relayed: {error}");
                mailbox.deliver([Event::Warning(warning)]);
            }
        }
        self.warn(mailbox);
        if let Some(line) = self.readers.iter().find_map(|reader| reader.filter()?.result()) {
            findings.result = Some(line.to_vec().into());
        }
        let Self { mut tree, readers: [mut stdout, mut stderr], .. } = *self;
        findings.containment = Some(tree.process().containment());
        tree.release();
        findings.output_error = stdout.error.take().or(stderr.error.take());
        (findings.stdout, findings.stderr) = (stdout.into_captured(), stderr.into_captured());
    }

    fn warn(&mut self, mailbox: &Mailbox) {
        while let Some(degradation) = self.tree.process().degradation() {
            tracing::warn!(pid = mailbox.pid, "{degradation}");
            mailbox.deliver([Event::Warning(degradation.to_string())]);
        }
    }
}
