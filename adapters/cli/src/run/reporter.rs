//! What we say when we act: the fact, the evidence and the way out.

use std::io::ErrorKind;

use unwedge_core::restart::Attempt;
use unwedge_driver::diagnosis::Unseen;
use unwedge_driver::rpc::FailedRequest;
use unwedge_driver::wire::Frame;
use unwedge_driver::{
    Cause, Event, Health, Limit, Outcome, PeerKind, Policy, Signal, Snapshot, Step, Verdict,
};

use super::RunArgs;
use super::health::Stop;
use super::stderr::{StderrWriter, escape, name};
use crate::diagnosis::{self, Lapse};
use crate::duration::show;
use crate::limits::flag;

#[derive(Debug)]
pub struct Reporter {
    stderr: StderrWriter,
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

impl Reporter {
    pub fn new(args: &RunArgs, policy: &Policy, kind: PeerKind) -> Self {
        Self {
            stderr: StderrWriter::default(),
            label: diagnosis::label(args.command.iter().map(|word| word.to_string_lossy())),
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
        self.stderr.say(line);
    }

    /// Has all that was said of an attempt written, and forgets it.
    pub fn next_attempt(&mut self) {
        self.stderr.flush();
        (self.conviction, self.last_step, self.status) = (None, None, None);
        (self.accused, self.idle, self.stopping) = (false, false, false);
    }

    pub fn flaky(&mut self, attempt: Attempt) {
        let mark = self.stderr.mark();
        self.stderr.say(format!("{} is flaky: it passed on attempt {attempt}", self.label));
        if self.annotates {
            self.stderr.annotate("warning", mark);
        }
    }

    /// Says what went wrong, if anything did.
    pub fn warn(&mut self, result: Result<(), String>) {
        if let Err(warning) = result {
            self.stderr.say(warning);
        }
    }

    /// With `hold`, the words wait until the end.
    pub fn event(&mut self, event: &Event, hold: bool) {
        match event {
            Event::Verdict { verdict, snapshot, .. } => self.verdict(*verdict, snapshot.clone()),
            Event::Step { step, cause, signalled, .. } => self.step(*step, *cause, *signalled),
            Event::RequestFailed { request, snapshot, .. } => {
                self.request_failed(request, snapshot.as_ref())
            }
            Event::Status(status) => self.status = Some(status.clone()),
            Event::Stopping => self.stopping = true,
            Event::Warning(warning) => self.stderr.say(warning),
            Event::Frame(Frame::Capacity(_)) => self.stderr.say(format!(
                "{} waits for jobs, which --control never sends; start it from the library's pool",
                self.label
            )),
            _ => {}
        }
        if !hold {
            self.stderr.flush();
        }
    }

    pub fn outcome(&mut self, outcome: &Outcome) {
        let label = &self.label;
        let convicted = matches!(outcome.cause(), Cause::ProtocolError | Cause::Dead);
        if let Some(error) =
            outcome.wire_error().filter(|_| convicted || self.policy.is_observe_only())
        {
            self.stderr.say(format!("the control channel of {label} failed: {error}"));
        }
        if !outcome.survivors().is_empty() {
            let pids: Vec<_> = outcome.survivors().iter().map(u32::to_string).collect();
            let pids = pids.join(", ");
            self.stderr.say(format!("gave up on {label}; still running after SIGKILL: {pids}"));
        } else if outcome.last_step() == Some(Step::GiveUp) {
            self.stderr.say(format!(
                "gave up on {label}; some of its processes are still running, \
                 and cannot be found in /proc"
            ));
        }
        if let Some(error) = outcome.output_error().filter(|it| it.kind() != ErrorKind::BrokenPipe)
        {
            self.stderr.say(format!("cannot write the output of {label}: {error}"));
        }
        if outcome.output_lost() {
            self.stderr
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
            self.stderr.say(format!("{} has recovered, and is {}", self.label, verdict.health));
        }
    }

    fn request_failed(&mut self, request: &FailedRequest, snapshot: Option<&Snapshot>) {
        self.stderr.say(format!("in {}, {request}; answered it with an error", self.label));
        for line in snapshot.map(|it| diagnosis::chain(it, "this server")).unwrap_or_default() {
            self.stderr.say(format!("  {line}"));
        }
        let flag = request.limit.as_str().replace('_', "-");
        self.stderr.say(format!("if it is meant to take that long, raise --{flag}"));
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
        let client_left = matches!(self.stop, Some(Stop::ClientLeft))
            && cause.map_or(self.conviction.is_none(), |cause| cause == Cause::Cancelled);
        let action = match (step, self.dump) {
            (Step::Dump, Some(dump)) if self.hook => format!("{} and ran --on-stuck", sent(dump)),
            (Step::Dump, Some(dump)) => sent(dump),
            (Step::Dump, None) => "ran --on-stuck".into(),
            // This is how every connection ends. The server may also have been the first to leave.
            (Step::Cancel, _) if client_left => return,
            (Step::Terminate, _) if client_left && signalled == 0 => return,
            (Step::Cancel, _) if self.serves_rpc() => "closed its stdin".into(),
            (Step::Cancel, _) => "asked it to cancel".into(),
            (Step::Terminate, _) => sent(self.terminate),
            (Step::Kill, _) => sent(Signal::KILL),
            _ => return,
        };
        let label = &self.label;
        match self.last_step.replace(step) {
            Some(_) => self.stderr.say(format!("{label} has not ended; {action}")),
            None if self.conviction.is_some() => self.convict(&action),
            None => self.stderr.say(format!("{label} {}; {action}", self.reason(cause))),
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
                "wrote a line that matches --done-when and has not exited".into()
            }
            Some(Cause::Completed) => "gave its result and has not exited".into(),
            Some(Cause::Cancelled) => match self.stop {
                Some(stop) => format!("is being stopped, because {stop}"),
                None => "is being stopped".into(),
            },
            Some(Cause::Dead) if self.serves_rpc() => {
                format!("closed its stdout and has not exited in {grace}")
            }
            Some(Cause::Dead) => {
                format!("closed its control channel and has not exited in {grace}")
            }
            Some(Cause::ProtocolError) if self.serves_rpc() => {
                "refused the client's handshake".into()
            }
            Some(Cause::ProtocolError) => "broke the control protocol".into(),
            Some(Cause::ConsumerStalled) => {
                format!(
                    "is held up: nothing has read the output for {}",
                    self.limit(Limit::ConsumerTimeout)
                )
            }
            _ => "is being removed".into(),
        }
    }

    fn convict(&mut self, action: &str) {
        let Some((verdict, snapshot)) = self.conviction.take() else { return };
        let mark = self.stderr.mark();
        let accusation = self.accusation(verdict, snapshot.as_ref());
        self.stderr.say(format!("{} {accusation}; {action}", self.label));
        for line in self.evidence(verdict, snapshot.as_ref()) {
            self.stderr.say(format!("  {line}"));
        }
        if let Some(advice) = self.advice(verdict, snapshot.as_ref()) {
            self.stderr.say(advice);
        }
        if self.annotates {
            self.stderr
                .annotate(if self.policy.is_observe_only() { "warning" } else { "error" }, mark);
        }
    }

    fn accusation(&self, verdict: Verdict, snapshot: Option<&Snapshot>) -> String {
        let quiet = show(verdict.evidence.since_progress);
        match verdict.limit {
            Some(Limit::Deadline) => {
                format!("has passed its deadline of {}", self.limit(Limit::Deadline))
            }
            Some(Limit::BusyLimit) => {
                let lack =
                    if self.is_probed() || self.serves_rpc() { "answer" } else { "progress" };
                format!("is stuck: it has been busy with no {lack} for {quiet}")
            }
            Some(Limit::StartupTimeout) => {
                let limit = self.limit(Limit::StartupTimeout);
                format!("is stuck: it has not {} within {limit}", self.announcement())
            }
            Some(Limit::Watchdog) => {
                "is stuck: it missed WATCHDOG=1, or sent WATCHDOG=trigger".into()
            }
            _ => format!("is stuck: {}", self.silence(verdict, snapshot)),
        }
    }

    /// What it went without, each for as long as that was measured.
    fn silence(&self, verdict: Verdict, snapshot: Option<&Snapshot>) -> String {
        let evidence = verdict.evidence;
        let (progress, answer) = match self.kind {
            kind if kind == PeerKind::worker() => ("progress", Some("pong")),
            kind if kind == PeerKind::streaming_command() => ("content", Some("keep-alive")),
            _ if self.serves_rpc() => ("answer", None),
            _ if snapshot.is_some_and(|it| it.diagnosis().output_repeats) => ("new output", None),
            _ => ("output", None),
        };
        let unseen = snapshot.map_or(&[][..], |snapshot| &snapshot.diagnosis().unseen);
        let activity =
            if unseen.contains(&Unseen::Sockets) { "CPU or disk" } else { "CPU, disk or network" };
        let measured = evidence.since_life.min(evidence.sampled_for);
        let lacks = [
            self.owes_progress()
                .then(|| format!("no {progress} for {}", show(evidence.since_progress))),
            self.is_probed().then(|| format!("no answer for {}", show(evidence.since_progress))),
            answer.map(|answer| format!("no {answer} for {}", show(evidence.since_life))),
            (!measured.is_zero())
                .then(|| format!("next to no {activity} activity for {}", show(measured))),
        ];
        let lacks: Vec<_> = lacks.into_iter().flatten().collect();
        match lacks.split_last() {
            Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
            _ => lacks.concat(),
        }
    }

    fn announcement(&self) -> &'static str {
        match self.kind {
            kind if kind == PeerKind::worker() => "said Hello",
            kind if kind == PeerKind::streaming_command() => "written a byte",
            _ if self.is_probed() => "answered --alive",
            _ if self.stopping => "followed STOPPING=1 with an exit",
            _ => "sent READY=1",
        }
    }

    fn evidence(&self, verdict: Verdict, snapshot: Option<&Snapshot>) -> Vec<String> {
        let status =
            Vec::from_iter(self.status.iter().map(|it| format!("last status: {}", escape(it))));
        let Some(snapshot) = snapshot else { return status };
        let probe_error = snapshot.probe_error();
        let unanswered = self.is_probed() && is_for_silence(verdict) && probe_error.is_none();
        let evidence = [
            Vec::from_iter(probe_error.map(|why| format!("last probe: {}", escape(why)))),
            if is_for_silence(verdict) { Vec::new() } else { diagnosis::usage(snapshot) },
            diagnosis::chain(snapshot, "this command"),
            if unanswered { diagnosis::server_locks(snapshot) } else { Vec::new() },
            diagnosis::unseen(snapshot),
            diagnosis::tree(snapshot),
            status,
            diagnosis::last_output(snapshot),
        ];
        evidence.concat()
    }

    fn advice(&self, verdict: Verdict, snapshot: Option<&Snapshot>) -> Option<String> {
        // A longer pong timeout alone would contradict a progress timeout that was given.
        let limit = match verdict.limit? {
            Limit::PongTimeout if self.owes_progress() => Limit::ProgressTimeout,
            // The service set that watchdog itself, or declared itself stuck.
            Limit::Watchdog if self.policy.limit(Limit::Watchdog, self.kind).is_none() => {
                return None;
            }
            limit => limit,
        };
        let flag = flag(limit);
        if self.is_probed() && limit != Limit::Deadline {
            // What an idle server waits for says nothing of a probe that is aimed wrongly.
            if snapshot.is_some_and(|it| it.probe_error().is_some()) {
                return Some(format!(
                    "check that --alive passes when it is well; if it needs longer, raise {flag}"
                ));
            }
            if limit == Limit::BusyLimit {
                return Some(format!("if it may go that long without answering, raise {flag}"));
            }
        }
        let lapse =
            if is_for_silence(verdict) { Lapse::Silence(&flag) } else { Lapse::Overrun(&flag) };
        // A command that was printing when its time ran out was only passing through its wait.
        let was_quiet = limit != Limit::Deadline
            || verdict.evidence.since_progress >= verdict.evidence.elapsed / 4;
        let advise = |snapshot| diagnosis::advice(snapshot, lapse, self.serves_rpc());
        let fitting = snapshot.filter(|_| was_quiet).and_then(advise);
        if fitting.is_none() && self.is_probed() && limit == Limit::PongTimeout {
            return Some(
                "to see where its threads wait, add --on-stuck or --dump-signal; \
                 if requests may wait that long for another machine, raise --life-timeout"
                    .into(),
            );
        }
        let verb = if limit == Limit::ProgressTimeout { "wait" } else { "take" };
        Some(fitting.unwrap_or_else(|| format!("if it is meant to {verb} that long, raise {flag}")))
    }

    fn serves_rpc(&self) -> bool {
        self.kind == PeerKind::rpc_server()
    }

    fn is_probed(&self) -> bool {
        self.kind == PeerKind::probed_command()
    }

    fn owes_progress(&self) -> bool {
        !self.idle && self.policy.limit(Limit::ProgressTimeout, self.kind).is_some()
    }

    fn limit(&self, limit: Limit) -> String {
        self.policy.limit(limit, self.kind).map_or_else(|| "off".into(), show)
    }
}

fn is_for_silence(verdict: Verdict) -> bool {
    matches!(verdict.limit, Some(Limit::ProgressTimeout | Limit::PongTimeout))
}
