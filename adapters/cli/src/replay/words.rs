//! What each entry of a timeline says: a word, and the particulars.

use std::time::Duration;

use unwedge_core::restart::Action;
use unwedge_driver::journal::{Command, Input, Outcome};
use unwedge_driver::{Cause, Exit, Health, Limit, PeerKind, Policy, Signal, Step, Verdict};

use crate::duration::show;

/// Less than this is timer slack, and not worth a word.
pub const NOTABLE: Duration = Duration::from_millis(100);

/// The limits that most decide a peer's fate.
pub fn terms(policy: &Policy, kind: PeerKind) -> String {
    let mut terms = vec![spaced(kind.as_str())];
    let limits = [
        (Limit::Deadline, true),
        (Limit::ProgressTimeout, true),
        (Limit::PongTimeout, !kind.as_str().starts_with("stream")),
        (Limit::BusyLimit, true),
        (Limit::Watchdog, kind.as_str() == PeerKind::notifying_command().as_str()),
    ];
    terms.extend(limits.into_iter().filter(|(_, applies)| *applies).filter_map(|(limit, _)| {
        Some(format!("{} {}", spaced(limit.as_str()), show(policy.limit(limit, kind)?)))
    }));
    terms.join(", ")
}

pub fn verdict(verdict: &Verdict, policy: &Policy, kind: PeerKind) -> String {
    let evidence = verdict.evidence;
    let (quiet, lifeless) = (show(evidence.since_progress), show(evidence.since_life));
    let alive = Some(evidence.since_life) < policy.limit(Limit::PongTimeout, kind);
    let owed = if is_probed(kind) { "answer" } else { "progress" };
    let mut words = match (verdict.health, verdict.limit) {
        (Health::Dead, _) => "its channel closed or broke before its result".into(),
        (Health::Busy, _) if evidence.since_life < NOTABLE => {
            format!("no {owed} for {quiet}, but it shows life")
        }
        (Health::Busy, _) => format!("no {owed} for {quiet}, but life {lifeless} ago"),
        (_, None) => return String::new(),
        (_, Some(Limit::StartupTimeout)) => "not ready, or not stopped, in time".into(),
        (_, Some(Limit::Watchdog)) => "it missed its watchdog, or triggered it".into(),
        (_, Some(Limit::Deadline | Limit::WorkDeadline)) => format!("last {owed} {quiet} ago"),
        (_, Some(Limit::PromptTimeout)) => "it waited for input at its terminal".into(),
        (_, Some(Limit::BusyLimit)) if alive => format!("alive, but no {owed} for {quiet}"),
        (_, Some(Limit::BusyLimit)) => format!("no {owed} for {quiet}, alive or not"),
        (_, Some(_)) => format!("no {owed} for {quiet} and no life for {lifeless}"),
    };
    // A service may have set its own watchdog, in place of the policy's.
    let named = |limit: &Limit| verdict.health != Health::Busy && *limit != Limit::Watchdog;
    if let Some(limit) = verdict.limit.filter(named) {
        let value = policy.limit(limit, kind).map(|value| format!(" {}", show(value)));
        words += &format!(" ({}{})", spaced(limit.as_str()), value.unwrap_or_default());
    }
    if evidence.discounted >= NOTABLE {
        words += &format!("; {} not held against it", show(evidence.discounted));
    }
    words
}

pub fn is_probed(kind: PeerKind) -> bool {
    kind.as_str() == PeerKind::probed_command().as_str()
}

pub fn step(step: Step, kind: PeerKind) -> &'static str {
    let connection = [PeerKind::socket(), PeerKind::stream()].map(PeerKind::as_str);
    match step {
        Step::Terminate | Step::Kill if connection.contains(&kind.as_str()) => {
            "closed the connection"
        }
        Step::Dump => "asked for a dump",
        Step::Cancel => "asked it to stop",
        Step::Terminate => "signalled its processes to end",
        Step::Kill => "sent SIGKILL to its processes",
        _ => "something of it survives",
    }
}

pub fn outcome(outcome: &Outcome, longest_gap: Option<Duration>) -> String {
    let mut parts = vec![spaced(outcome.cause.as_str())];
    parts.extend(outcome.exit.map(exit));
    let ending = outcome.ending.filter(|it| it.as_str() != Cause::Completed.as_str());
    parts.extend(ending.map(|ending| format!("result {ending}")));
    parts.extend(outcome.output_lost.then(|| "output lost".into()));
    parts.extend(longest_gap.map(|gap| format!("longest gap between progress {}", show(gap))));
    parts.join("; ")
}

/// The inputs that a person would want to see.
pub fn input(input: Input) -> Option<(&'static str, String)> {
    Some(match input {
        Input::Wait(span) => ("waits", format!("expects to be silent for {}", show(span))),
        Input::Extend(span) => ("waits", format!("asks for another {}", show(span))),
        Input::Watchdog(period) => ("watchdog", format!("sets its own to {}", show(period))),
        Input::Trigger => ("watchdog", "declares itself stuck".into()),
        Input::Prompt(true) => ("prompt", "waits for input at its terminal".into()),
        Input::AnswerOverdue(span) => ("in doubt", format!("no answer for {}", show(span))),
        Input::Reloading => ("reloading", String::new()),
        Input::Stopping => ("stopping", "of its own accord".into()),
        Input::End(ending) => ("result", ending.to_string()),
        Input::Eof => ("eof", String::new()),
        Input::ProtocolError => ("error", "it broke the protocol".into()),
        Input::Exited { exit: how, leftovers: false } => ("exit", exit(how)),
        Input::Exited { exit: how, leftovers: true } => {
            ("exit", exit(how) + ", with descendants still running")
        }
        Input::Pause => ("paused", "its silence does not count".into()),
        Input::Resume => ("resumed", String::new()),
        Input::Stop => ("request", "to stop it".into()),
        Input::Kill => ("request", "to kill it".into()),
        _ => return None,
    })
}

/// One side of a mismatch.
pub fn command(command: Option<Command>) -> String {
    match command {
        None => "nothing".into(),
        Some(Command::Ping(number)) => format!("ping {number}"),
        Some(Command::Sample) => "a sample".into(),
        Some(Command::Inspect) => "an inspection".into(),
        Some(Command::FailRequests) => "the failing of requests".into(),
        Some(Command::Look) => "a last look".into(),
        Some(Command::Verdict(verdict)) => format!("the verdict {}", verdict.health),
        Some(Command::Step(step)) => format!("the step {step}"),
        Some(Command::Outcome(outcome)) => format!("the outcome {}", outcome.cause),
        Some(_) => "a probe".into(),
    }
}

/// What follows an attempt.
pub fn action(action: Action) -> String {
    match action {
        Action::Restart { delay, .. } => format!("a restart in {}", show(delay)),
        Action::Finish(finish) => format!("no restart ({})", spaced(finish.as_str())),
        _ => "something else".into(),
    }
}

/// Such as `1 peer` or `3 peers`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A time since the run began, as `2:15.343` or `26:02:15.343`.
pub fn clock(time: Duration) -> String {
    let (seconds, millis) = (time.as_secs(), time.subsec_millis());
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}.{millis:03}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}.{millis:03}"),
    }
}

/// A moment on the wall clock, unless RFC 3339 has no year for it.
pub fn date(since_epoch: Duration) -> Option<String> {
    let moment = std::time::UNIX_EPOCH.checked_add(since_epoch)?;
    jiff::Timestamp::try_from(moment).is_ok().then(|| unwedge_driver::internal::timestamp(moment))
}

fn exit(exit: Exit) -> String {
    let signal = exit.signal().and_then(Signal::from_number);
    signal.map_or_else(|| exit.to_string(), |signal| format!("died of {signal}"))
}

pub fn spaced(name: &str) -> String {
    name.replace('_', " ")
}
