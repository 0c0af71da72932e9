//! A child that has been started: its tree, its output, its control link and its sd_notify socket.

use unwedge_core::stream::{Conclusion, Judge};
use unwedge_core::{Command, Exit, Health, Input, Outcome, Step, Time, Verdict};

use super::alive::Prober;
use super::examination::Examination;
use super::hook::Hook;
use super::notifications::{Manager, Notifications};
use super::progress_file::ProgressFile;
use super::prompts::Prompts;
use super::stdio::file::OutputFile;
use super::stdio::reader::OutputReader;
use super::tree_guard::TreeGuard;
use crate::engine::{Context, Effort, Flow, Kind, Ready, SlotGuard, Source};
use crate::handle::{Findings, Mailbox, Request, Tail};
use crate::peers::control::{self, LinkReader};
use crate::sys::{OwnedHandle, Standard};
use crate::{Error, Event, Signal, Snapshot};

/// How much of the last output a verdict shows.
const LAST_OUTPUT: usize = 1024;

pub(crate) struct Running {
    tree: TreeGuard,
    pub readers: [OutputReader; 2],
    link: LinkReader,
    pub output_files: Vec<OutputFile>,
    pub notify: Option<Box<Notifications>>,
    pub progress_file: Option<Box<ProgressFile>>,
    pub prober: Option<Box<Prober>>,
    pub hook: Option<Box<Hook>>,
    pub prompts: Option<Box<Prompts>>,
    pub examination: Examination,
    /// Whether this process only wraps the child.
    pub stands_in: bool,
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
    /// The child has had its outcome, and its leftovers are now the peer.
    Background,
    Empty,
}

impl Running {
    pub fn new(tree: TreeGuard, readers: [OutputReader; 2]) -> Self {
        Self {
            tree,
            readers,
            link: LinkReader::default(),
            output_files: Vec::new(),
            notify: None,
            progress_file: None,
            prober: None,
            hook: None,
            prompts: None,
            examination: Examination::default(),
            stands_in: false,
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

    /// Reads the sources that are ready, and those that were held.
    fn read(&mut self, ready: Ready, effort: Effort, cx: &mut Context<'_>, scratch: &mut [u8]) {
        for (source, reader) in [Source::Stdout, Source::Stderr].into_iter().zip(&mut self.readers)
        {
            cx.read(source, ready, |cx| match self.reading_ended {
                true => Flow::Drained,
                false => reader.pump(effort, &mut self.tail, cx, scratch),
            });
            if self.tail.take_changed() {
                self.last_output = cx.now;
                self.prompts.iter_mut().for_each(|prompts| prompts.note_traffic(cx));
            }
        }
        cx.read(Source::Notify, ready, |cx| self.read_notifications(cx, scratch));
        self.link.service(ready, effort, cx, scratch);
    }

    /// Reports the child's exit, and the end of its tree, but only after all that they wrote.
    fn report_exit(&mut self, effort: Effort, cx: &mut Context<'_>, scratch: &mut [u8]) {
        let Some(news) = self.status(effort, cx, scratch) else { return };
        self.read(Ready::ALL, Effort::Last, cx, scratch);
        let leftovers = matches!(news, Input::Exited { leftovers: true, .. });
        let over = !leftovers || cx.core.inner.keeps_leftovers(cx.id);
        if over {
            self.stop_reading(leftovers, cx);
        }
        let backlog = self.backlog(cx);
        cx.report_back_pressure(backlog);
        cx.tell(news);
        if self.stands_in {
            // The outcome may wait long for a reader, and the wrapper must not seem ready meanwhile.
            cx.mailbox.deliver([Event::Stopping]);
        }
        if over && let Some(mut link) = cx.mailbox.link() {
            control::close(&mut link, cx);
        }
    }

    fn read_notifications(&mut self, cx: &mut Context<'_>, scratch: &mut [u8]) -> Flow {
        let Some(notify) = &mut self.notify else { return Flow::Drained };
        notify.read(self.tree.process(), cx, scratch)
    }

    fn manager(&mut self) -> Option<&mut Manager> {
        self.notify.as_mut()?.manager.as_mut()
    }

    /// Attends to all that is polled, and to the probes and the hook.
    fn check_helpers(&mut self, ready: Ready, effort: Effort, cx: &mut Context<'_>) {
        let now = cx.now;
        let is_due = |check: Time| effort == Effort::Look || check <= now;
        if let Some(file) = &mut self.progress_file
            && is_due(file.next_check)
            && file.check(now)
        {
            cx.tell(Input::Output);
        }
        for file in self.output_files.iter_mut().filter(|file| is_due(file.next_check)) {
            if file.check(now, self.tree.process(), &mut self.tail) {
                cx.tell(Input::Output);
            }
        }
        if let Some(prompts) = &mut self.prompts {
            // Output that we have yet to read may be the prompt, or may follow it.
            if cx.state.held.has(Source::Stdout) {
                prompts.note_traffic(cx);
            }
            prompts.check(effort, self.tree.process(), &mut self.examination, cx);
        }
        if let Some(manager) = self.manager() {
            manager.flush(now);
        }
        if let Some(prober) = self.prober.as_mut().filter(|_| ready.has(Source::Helper)) {
            prober.collect(cx);
        }
        if ready.has(Source::Helper) || ready.has(Source::Alarm) {
            match self.hook.as_mut().map(|hook| hook.has_finished(now)) {
                None | Some(Ok(false)) => {}
                Some(ended) => self.end_hook(ended.err(), cx),
            }
        }
    }

    /// What the core has yet to hear of the child's exit and the end of its tree.
    fn status(
        &mut self,
        effort: Effort,
        cx: &mut Context<'_>,
        scratch: &mut [u8],
    ) -> Option<Input> {
        if self.stage == Stage::Empty {
            return None;
        }
        let now = cx.now;
        let mut status = self.tree.process().status(now);
        let exited = status.exit.or(self.tree.process().exit()).is_some();
        if exited && !status.empty && self.stage == Stage::Running && self.notify.is_some() {
            // Its last words may name a successor.
            self.read_notifications(cx, scratch);
            status = self.tree.process().status(now);
        }
        self.recheck = status.recheck.filter(|_| !status.empty);
        self.warn(cx.mailbox);
        let stopped = self.tree.process().stopped();
        if std::mem::replace(&mut self.stopped, stopped) != stopped {
            cx.mailbox.deliver(stopped.map(Event::Suspended));
        }
        if self.stage == Stage::Background {
            self.stage = if status.empty { Stage::Empty } else { Stage::Background };
            return status.empty.then_some(Input::Exited { exit: Exit::Unknown, leftovers: false });
        }
        // A decision will not wait for a scan, and must not blame a child that has exited.
        let unconfirmed = self.tree.process().exit().filter(|_| effort == Effort::Look);
        let exit = status.exit.or(unconfirmed)?;
        if std::mem::take(&mut self.rest_to_terminate) && !status.empty {
            self.tree.process().signal_tree(now, self.terminate, true);
        }
        self.prompts = None;
        let stage = if status.empty { Stage::Empty } else { Stage::Leftovers };
        match (std::mem::replace(&mut self.stage, stage), stage) {
            (Stage::Running, Stage::Leftovers) => {
                cx.state.findings().leftovers = self.tree.process().members(now);
                Some(Input::Exited { exit, leftovers: true })
            }
            (Stage::Running, _) => Some(Input::Exited { exit, leftovers: false }),
            (_, Stage::Empty) => Some(Input::Gone),
            _ => None,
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

    pub fn inspect(&mut self, now: Time) -> Option<Input> {
        self.examination.inspect(self.tree.process(), now)
    }

    pub fn snapshot(&mut self, verdict: Verdict, now: Time) -> Snapshot {
        let tree = self.tree.process().describe(now);
        let mut diagnosis = self.examination.diagnose(self.tree.process(), verdict, now);
        diagnosis.output_repeats = self.only_repeats(verdict, now);
        let probe_error = self.prober.as_ref().and_then(|prober| prober.error.clone());
        Snapshot::new(tree, self.tail.to_vec(), diagnosis, probe_error)
    }

    fn answer_for_snapshot(&mut self, cx: &mut Context<'_>) {
        let Some(verdict) = cx.core.inner.verdict(cx.id) else { return };
        let number = cx.mailbox.state().begin_snapshot();
        let snapshot = self.snapshot(verdict, cx.now);
        cx.mailbox.announce(|state| state.snapshot = Some((number, snapshot)));
    }

    /// Records what the tree is doing, before the ladder disturbs it.
    fn convicted(&mut self, verdict: Verdict, now: Time) -> Snapshot {
        let snapshot = self.snapshot(verdict, now);
        if let Some(hook) = &mut self.hook {
            hook.brief(self.tree.process().main_pid(), verdict, &snapshot);
        }
        snapshot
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

    fn end_hook(&mut self, error: Option<Error>, cx: &mut Context<'_>) {
        let warning = error.map(|error| format!("the on-stuck hook did not start: {error}"));
        cx.mailbox.deliver(warning.map(Event::Warning));
        self.hook = None;
        // Nothing says when the dump that a signal asked for has been written.
        if self.dump.is_none() {
            cx.tell(Input::Dumped);
        }
    }

    /// Nothing more is to be read. Leftovers that are `kept` get a relay for what they write.
    fn stop_reading(&mut self, kept: bool, cx: &mut Context<'_>) {
        self.reading_ended = true;
        for reader in &mut self.readers {
            if kept {
                self.handed_over.extend(reader.hand_over(cx));
            }
            reader.close(cx);
            reader.on_close = None;
        }
    }

    fn add_findings(&mut self, findings: &mut Findings) {
        if let Some(line) = self.readers.iter().find_map(|reader| reader.filter()?.result()) {
            findings.result = Some(line.to_vec().into());
        }
        findings.containment = Some(self.tree.process().containment());
        let [stdout, stderr] = &mut self.readers;
        findings.output_error = stdout.error.take().or(stderr.error.take());
        (findings.stdout, findings.stderr) = (stdout.take_captured(), stderr.take_captured());
    }

    fn warn(&mut self, mailbox: &Mailbox) {
        while let Some(degradation) = self.tree.process().degradation() {
            tracing::warn!(pid = mailbox.pid, "{degradation}");
            mailbox.deliver([Event::Warning(degradation.to_string())]);
        }
    }
}

impl Kind for Running {
    fn name(&self, mailbox: &Mailbox) -> String {
        let program = self.program.as_deref().unwrap_or("child");
        match mailbox.pid {
            Some(pid) => format!("{program}[{pid}]"),
            None if self.stage == Stage::Background => format!("{program}[background]"),
            None => String::new(),
        }
    }

    fn alarm(&self) -> Option<Time> {
        let file = self.progress_file.as_ref().map(|file| file.next_check);
        let hook = self.hook.as_ref().and_then(|hook| hook.recheck);
        let output = self.output_files.iter().map(|file| file.next_check).min();
        let manager = self.notify.as_ref().and_then(|notify| notify.manager.as_ref()?.alarm());
        let [stdout, stderr] = self.readers.each_ref().map(OutputReader::alarm);
        let link = self.link.next_keep_alive;
        let prompts = self.prompts.as_deref().map(Prompts::alarm);
        [self.recheck, link, prompts, file, hook, output, manager, stdout, stderr]
            .into_iter()
            .flatten()
            .min()
    }

    fn service(&mut self, ready: Ready, effort: Effort, cx: &mut Context<'_>, scratch: &mut [u8]) {
        self.read(ready, effort, cx, scratch);
        self.check_helpers(ready, effort, cx);
        if ready.has(Source::Process) || ready.has(Source::Alarm) {
            self.report_exit(effort, cx, scratch);
        }
    }

    fn backlog(&mut self, cx: &mut Context<'_>) -> (bool, bool) {
        let (mut behind, mut moved) = (false, false);
        for reader in &mut self.readers {
            if let Some(writer) = reader.writer() {
                behind |= self.reading_ended && writer.is_behind();
                moved |= writer.take_moved();
            }
            reader.check_writer(cx);
            reader.tidy(self.tree.process(), cx.now);
        }
        (behind, moved)
    }

    fn request(&mut self, request: Request, cx: &mut Context<'_>) {
        match request {
            Request::Signal(signal) => self.tree.process().signal_child(signal),
            Request::SignalGroup(signal) => self.tree.process().signal_group(signal),
            Request::SignalTree(signal) => {
                _ = self.tree.process().signal_tree(cx.now, signal, false)
            }
            Request::Close(which) => {
                self.readers[which as usize].close(cx);
                // A terminal hangs up once every copy of our side is closed.
                if which == Standard::Stdout
                    && let Some(mut stdin) = cx.mailbox.stdin().filter(|it| it.keyboard.is_some())
                {
                    stdin.close();
                }
            }
            Request::Recheck => cx.state.ready.set(Source::Process),
            Request::Snapshot => self.answer_for_snapshot(cx),
            Request::Tell(_) | Request::Work | Request::Cancel | Request::Release => {}
        }
    }

    fn obey(&mut self, command: Command, cx: &mut Context<'_>) {
        let input = match command {
            Command::Sample => self.examination.sample(self.tree.process(), cx.now),
            Command::Inspect => self.inspect(cx.now),
            Command::Ping(number) => {
                if let Some(prober) = &mut self.prober {
                    prober.ping(number, cx);
                }
                return;
            }
            Command::Probe => {
                let dialect = self.readers[0].stream().and_then(Judge::built_in);
                return cx.mailbox.deliver([Event::Probe { dialect }]);
            }
            _ => return,
        };
        if let Some(input) = input {
            cx.tell(input);
        }
        self.warn(cx.mailbox);
    }

    fn verdict(&mut self, verdict: Verdict, cx: &mut Context<'_>) -> Option<Snapshot> {
        if let Some(manager) = self.manager() {
            manager.handle_health(verdict.health);
        }
        let convicted = matches!(verdict.health, Health::Stuck | Health::DeadlineExceeded);
        let snapshot = convicted.then(|| self.convicted(verdict, cx.now))?;
        Some(cx.state.findings().snapshot.insert(snapshot).clone())
    }

    fn step(&mut self, step: Step, cx: &mut Context<'_>) -> usize {
        if let Some(manager) = self.manager() {
            manager.handle_leaving(cx.now);
        }
        // A server that is winding down would wait for the probes that it has accepted.
        self.prober = None;
        // What it closes from now on is part of its end, which our own exit will tell of.
        self.readers.iter_mut().for_each(|reader| reader.on_close = None);
        let signalled = self.signal_step(step, cx.now);
        self.warn(cx.mailbox);
        match self.hook.as_mut().filter(|_| step == Step::Dump) {
            Some(hook) => {
                if let Err(error) = hook.start(cx.guard, cx.now) {
                    self.end_hook(Some(error), cx);
                }
            }
            None if step == Step::Dump => self.end_hook(None, cx),
            None => self.hook = None,
        }
        cx.state.ready.set(Source::Process);
        signalled
    }

    fn give_up(&mut self, cx: &mut Context<'_>) {
        self.reading_ended = true;
        cx.state.findings().survivors = self.tree.process().members(cx.now);
    }

    fn continue_as_background(
        &mut self,
        guard: &SlotGuard,
        findings: &mut Findings,
    ) -> Option<Mailbox> {
        if self.stage != Stage::Leftovers {
            return None;
        }
        self.add_findings(findings);
        (self.stage, self.hook, self.progress_file) = (Stage::Background, None, None);
        let mut mailbox = guard.mailbox();
        mailbox.is_child = true;
        for reader in &mut self.readers {
            reader.stop_filtering();
            reader.open_queue(&mailbox);
        }
        Some(mailbox)
    }

    fn finish(mut self: Box<Self>, decided: &Outcome, mailbox: &Mailbox, findings: &mut Findings) {
        findings.stream = self.readers[0].stream().map(|judge| Conclusion::new(decided, judge));
        for (source, destination) in std::mem::take(&mut self.handed_over) {
            if let Err(error) = self.tree.process().leave_relay(source, destination) {
                let warning = format!("the leftovers' output cannot be relayed: {error}");
                mailbox.deliver([Event::Warning(warning)]);
            }
        }
        self.warn(mailbox);
        self.add_findings(findings);
        self.tree.release();
    }
}
