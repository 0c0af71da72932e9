//! `unwedge why`: what a running process tree is waiting for, or busy with.

use std::io::Write;
use std::time::{Duration, SystemTime};

use clap::Args;
use serde_json::{Value, json};
use unwedge_driver::{Snapshot, internal};

use crate::diagnosis::{self, Lapse};
use crate::duration::{self, show};
use crate::manual::print;
use crate::run::member;
use crate::status::{Failure, Status};

pub const EXAMPLES: &str = "\
Examples:
  See what a build that has gone quiet is waiting for:
    unwedge why \"$(pgrep -o make)\"
  Watch a slow job for longer, and keep the facts:
    unwedge why 4012 --for 30s --json >why.json

It only reads, and sends no signal. It sees most of your own processes, or of all as root.

Exit status:
  0 whatever it finds, or 125 if the process cannot be watched.";

const VERSION: u32 = 1;
/// Over less than this, one wake-up would pass for work.
const SHORTEST: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct WhyArgs {
    /// The process at the top of the tree
    #[arg(value_name = "PID", allow_negative_numbers = true, value_parser = parse_pid)]
    pid: u32,
    /// How long to watch it
    #[arg(long = "for", value_name = "DUR", default_value = "2s", allow_hyphen_values = true)]
    #[arg(value_parser = parse_span)]
    span: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn why(args: &WhyArgs) -> Result<Status, Failure> {
    let snapshot = internal::observe(args.pid, args.span).map_err(Failure::ours)?;
    let text = if args.json {
        as_json(args.pid, &snapshot).to_string()
    } else {
        as_words(args, &snapshot)
    };
    print(|out| writeln!(out, "{text}"))
}

pub fn parse_pid(text: &str) -> Result<u32, String> {
    let pid = text.parse::<i32>().ok().filter(|pid| *pid > 0);
    pid.map(i32::unsigned_abs).ok_or_else(|| "a process id is a whole number above zero".into())
}

fn parse_span(text: &str) -> Result<Duration, String> {
    let span = duration::parse(text)?.filter(|span| *span >= SHORTEST);
    span.ok_or_else(|| format!("it takes at least {} to measure anything", show(SHORTEST)))
}

/// `deadlocked`, `polling`, `busy` or `waiting`.
fn state(snapshot: &Snapshot) -> &'static str {
    let diagnosis = snapshot.diagnosis();
    match diagnosis.usage.filter(|usage| usage.is_life) {
        Some(usage) if usage.is_polling => "polling",
        Some(_) => "busy",
        None if diagnosis.deadlock.is_empty() => "waiting",
        None => "deadlocked",
    }
}

fn as_words(args: &WhyArgs, snapshot: &Snapshot) -> String {
    let root = snapshot.tree().iter().find(|member| member.pid() == args.pid);
    let label = diagnosis::label(root.into_iter().flat_map(unwedge_driver::internal::whole_args));
    let verdict = match state(snapshot) {
        "busy" => "is busy".into(),
        "polling" => "shows life, and may be getting nothing done".into(),
        state => {
            format!("is {state}: next to no CPU, disk or network activity in {}", show(args.span))
        }
    };
    let evidence = [
        diagnosis::usage(snapshot),
        diagnosis::chain(snapshot, "this tree"),
        diagnosis::unseen(snapshot),
        diagnosis::tree(snapshot),
    ];
    let mut lines = vec![format!("{label} {verdict}")];
    lines.extend(evidence.concat().into_iter().map(|line| format!("  {line}")));
    lines.extend(diagnosis::advice(snapshot, Lapse::Asked, false));
    lines.join("\n")
}

fn as_json(pid: u32, snapshot: &Snapshot) -> Value {
    json!({
        "version": VERSION,
        "ts": internal::timestamp(SystemTime::now()),
        "pid": pid,
        "state": state(snapshot),
        "tree": Value::from_iter(snapshot.tree().iter().map(member)),
        "diagnosis": diagnosis::json::diagnosis(snapshot.diagnosis()),
    })
}
