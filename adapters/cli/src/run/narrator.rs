//! What we say when we act: the fact, the evidence and the way out.

use std::io::ErrorKind;

use unwedge_driver::{
    Cause, Event, Health, Limit, Outcome, PeerKind, Policy, Signal, Snapshot, Step, Verdict,
};

use super::RunArgs;
use super::health::Stop;
use super::voice::{Voice, escape, name};
use crate::duration::show;
use crate::limits::flag;
use crate::redact::{command_of, redact};

const LONGEST_LABEL: usize = 60;
const MOST_PROCESSES: usize = 20;
const LAST_LINES: usize = 3;

#[derive(Debug)]
pub struct Narrator {
    voice: Voice,
    /// The command, in backticks.
    pub label: String,
    policy: Policy,
    pub kind: PeerKind,
    terminate: Signal,
    dump: Option<Signal>,
    hook: bool,
    annotates: bool,
    /// A conviction that is told together with the first step.
    conviction: Option<(Verdict, Option<Snapshot>)>,
    last_step: Option<Step>,
    /// Whether the last verdict that was told was a conviction.
    accused: bool,
    /// Whether it was Idle when it was last in good standing.
    idle: bool,
    /// Whether it has sent `STOPPING=1`.
    stopping: bool,
    status: Option<String>,
    /// Why we are stopping, if we have been asked to.
    pub stop: Option<Stop>,
}

impl Narrator {
    pub fn new(args: &RunArgs, policy: &Policy, notifies: bool) -> Self {
        let command = escape(&redact(args.command.iter().map(|word| word.to_string_lossy())));
        let cut = command.char_indices().nth(LONGEST_LABEL).map(|(at, _)| at);
        let kind = match (args.control, notifies) {
            (true, _) => PeerKind::worker(),
            (_, true) => PeerKind::notifying_command(),
            _ if args.stream.dialect.is_some() => PeerKind::streaming_command(),
            _ => PeerKind::command(),
        };
        Self {
            voice: Voice::default(),
            label: cut
                .map_or_else(|| format!("`{command}`"), |at| format!("`{}…`", &command[..at])),
            policy: policy.clone(),
            kind,
            terminate: args.signal,
            dump: args.dump_signal,
            hook: args.on_stuck.is_some(),
            annotates: args.unattended.annotates(),
            conviction: None,
            last_step: None,
            accused: false,
            idle: false,
            stopping: false,
            status: None,
            stop: None,
        }
    }

    pub fn say(&mut self, line: String) {
        self.voice.say(line);
    }

    /// Says what went wrong, if anything did.
    pub fn warn(&mut self, result: Result<(), String>) {
        if let Err(warning) = result {
            self.voice.say(warning);
        }
    }

    /// With `hold`, the words wait until the end.
    pub fn event(&mut self, event: &Event, hold: bool) {
        match event {
            Event::Verdict { verdict, snapshot, .. } => self.verdict(*verdict, snapshot.clone()),
            Event::Step { step, cause, signalled, .. } => self.step(*step, *cause, *signalled),
            Event::Status(status) => self.status = Some(status.clone()),
            Event::Stopping => self.stopping = true,
            Event::Warning(warning) => self.voice.say(warning),
            _ => {}
        }
        if !hold {
            self.voice.flush();
        }
    }

    pub fn outcome(&mut self, outcome: &Outcome) {
        let label = &self.label;
        let convicted = matches!(outcome.cause(), Cause::ProtocolError | Cause::Dead);
        if let Some(error) =
            outcome.wire_error().filter(|_| convicted || self.policy.is_observe_only())
        {
            self.voice.say(format!("the control channel of {label} failed: {error}"));
        }
        if !outcome.survivors().is_empty() {
            let pids: Vec<_> = outcome.survivors().iter().map(u32::to_string).collect();
            let pids = pids.join(", ");
            self.voice.say(format!("gave up on {label}; still running after SIGKILL: {pids}"));
        } else if outcome.last_step() == Some(Step::GiveUp) {
            self.voice.say(format!(
                "gave up on {label}; some of its processes are still running, \
                 and cannot be found in /proc"
            ));
        }
        if let Some(error) = outcome.output_error().filter(|it| it.kind() != ErrorKind::BrokenPipe)
        {
            self.voice.say(format!("cannot write the output of {label}: {error}"));
        }
        if outcome.output_lost() {
            self.voice
                .say(format!("dropped the last output of {label}, which nothing was reading"));
        }
    }

    fn verdict(&mut self, verdict: Verdict, snapshot: Option<Snapshot>) {
        let convicted = matches!(verdict.health, Health::Stuck | Health::DeadlineExceeded);
        let recovered = std::mem::replace(&mut self.accused, convicted) && !convicted;
        if convicted {
            self.conviction = Some((verdict, snapshot));
        } else {
            self.idle = verdict.health == Health::Idle;
        }
        if self.policy.is_observe_only() && convicted {
            self.convict("left alone under --observe-only");
        } else if recovered && verdict.health != Health::Dead {
            self.voice.say(format!("{} has recovered, and is {}", self.label, verdict.health));
        }
    }

    fn step(&mut self, step: Step, cause: Option<Cause>, signalled: usize) {
        let sent = |signal: Signal| {
            let signal = name(signal);
            match signalled {
                0 => format!("{signal} reached no process"),
                1 => format!("sent {signal} to 1 process"),
                _ => format!("sent {signal} to {signalled} processes"),
            }
        };
        let action = match (step, self.dump) {
            (Step::Dump, Some(dump)) if self.hook => format!("{} and ran --on-stuck", sent(dump)),
            (Step::Dump, Some(dump)) => sent(dump),
            (Step::Dump, None) => "ran --on-stuck".into(),
            (Step::Cancel, _) => "asked it to cancel".into(),
            (Step::Terminate, _) => sent(self.terminate),
            (Step::Kill, _) => sent(Signal::KILL),
            _ => return,
        };
        let label = &self.label;
        match self.last_step.replace(step) {
            Some(_) => self.voice.say(format!("{label} has not ended; {action}")),
            None if self.conviction.is_some() => self.convict(&action),
            None => self.voice.say(format!("{label} {}; {action}", self.reason(cause))),
        }
    }

    /// Why a child is removed without a conviction.
    fn reason(&self, cause: Option<Cause>) -> String {
        let grace = self.limit(Limit::CancelGrace);
        match cause {
            Some(Cause::Exited) => {
                "exited and left processes behind (--leftovers keep spares them)".into()
            }
            Some(Cause::Completed) if self.kind == PeerKind::streaming_command() => {
                "has ended its stream and has not exited".into()
            }
            Some(Cause::Completed) if self.kind != PeerKind::worker() => {
                format!("has not exited in the {grace} since a line matched --done-when")
            }
            Some(Cause::Completed) => "gave its result and has not exited".into(),
            Some(Cause::Cancelled) => match self.stop {
                Some(stop) => format!("is being stopped, because {stop}"),
                None => "is being stopped".into(),
            },
            Some(Cause::Dead) => {
                format!("closed its control channel and has not exited in {grace}")
            }
            Some(Cause::ProtocolError) => "broke the control protocol".into(),
            Some(Cause::ConsumerStalled) => {
                format!(
                    "is held up: nothing has read our output for {}",
                    self.limit(Limit::ConsumerTimeout)
                )
            }
            _ => "is being removed".into(),
        }
    }

    fn convict(&mut self, action: &str) {
        let Some((verdict, snapshot)) = self.conviction.take() else { return };
        let mark = self.voice.mark();
        self.voice.say(format!("{} {}; {action}", self.label, self.charge(verdict)));
        if let Some(status) = &self.status {
            self.voice.say(format!("  last status: {}", escape(status)));
        }
        if let Some(snapshot) = snapshot.filter(|_| verdict.health == Health::Stuck) {
            self.evidence(&snapshot);
        }
        // A longer pong timeout alone would contradict a progress timeout that was given.
        let limit = match verdict.limit {
            Some(Limit::PongTimeout) if self.owes_progress() => Some(Limit::ProgressTimeout),
            limit => limit,
        };
        if let Some(limit) = limit {
            let verb = if limit == Limit::ProgressTimeout { "wait" } else { "take" };
            self.voice.say(format!("if it is meant to {verb} that long, raise {}", flag(limit)));
        }
        if self.annotates {
            self.voice
                .annotate(if self.policy.is_observe_only() { "warning" } else { "error" }, mark);
        }
    }

    fn charge(&self, verdict: Verdict) -> String {
        let (quiet, lifeless) =
            (show(verdict.evidence.since_progress), show(verdict.evidence.since_life));
        let (progress, life) = match self.kind {
            kind if kind == PeerKind::worker() => ("progress", "pong, CPU or I/O"),
            kind if kind == PeerKind::streaming_command() => ("content", "keep-alive"),
            _ => ("output", "CPU or I/O"),
        };
        match verdict.limit {
            Some(Limit::Deadline) => {
                format!("has passed its deadline of {}", self.limit(Limit::Deadline))
            }
            Some(Limit::BusyLimit) => {
                format!("is stuck: it has been busy with no progress for {quiet}")
            }
            Some(Limit::StartupTimeout) => {
                let limit = self.limit(Limit::StartupTimeout);
                format!("is stuck: it has not {} within {limit}", self.announcement())
            }
            Some(Limit::Watchdog) => {
                "is stuck: it missed WATCHDOG=1, or sent WATCHDOG=trigger".into()
            }
            _ if self.owes_progress() => {
                format!("is stuck: no {progress} for {quiet} and no {life} for {lifeless}")
            }
            _ => format!("is stuck: no {life} for {lifeless}"),
        }
    }

    fn announcement(&self) -> &'static str {
        match self.kind {
            kind if kind == PeerKind::worker() => "said Hello",
            kind if kind == PeerKind::streaming_command() => "written a byte",
            _ if self.stopping => "followed STOPPING=1 with an exit",
            _ => "sent READY=1",
        }
    }

    fn evidence(&mut self, snapshot: &Snapshot) {
        for member in snapshot.tree().iter().take(MOST_PROCESSES) {
            let line = member.to_string();
            let facts = line.split_once(": ").map_or("", |(facts, _command)| facts);
            self.voice.say(format!("  {facts}: {}", escape(&command_of(member))));
        }
        if let more @ 1.. = snapshot.tree().len().saturating_sub(MOST_PROCESSES) {
            self.voice.say(format!("  and {more} more"));
        }
        let output = String::from_utf8_lossy(snapshot.last_output());
        let lines: Vec<_> =
            output.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
        for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
            self.voice.say(format!("  last output: {}", escape(line)));
        }
    }

    fn owes_progress(&self) -> bool {
        !self.idle && self.policy.limit(Limit::ProgressTimeout, self.kind).is_some()
    }

    fn limit(&self, limit: Limit) -> String {
        self.policy.limit(limit, self.kind).map_or_else(|| "off".into(), show)
    }
}
