//! The flags of `unwedge run`, and the command and policy that they describe.

mod help;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use unwedge_core::restart::{RestartPolicy, When};
use unwedge_driver::rpc::Protocol;
use unwedge_driver::{Command, KillMode, Limit, PeerKind, Policy, Signal, Stdin};

pub use help::EXAMPLES;

use super::health::HealthArgs;
use super::pattern::Pattern;
use super::rpc::RpcArgs;
use super::stream::StreamArgs;
use super::unattended::UnattendedArgs;
use crate::limits::{self, LimitArgs, Limits};
use crate::os::{descriptors, signals};
use crate::restart::RestartArgs;
use crate::status::Failure;

#[derive(Debug, Args)]
#[command(override_usage = "unwedge run [OPTIONS] -- COMMAND [ARG]...")]
#[command(before_help = help::INTRODUCTION, help_template = help::TEMPLATE)]
#[command(mut_args = help::promote_most_used)]
pub struct RunArgs {
    /// The command to run, and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    limits: LimitArgs,

    /// Give the command a socket on which to report progress, named by UNWEDGE_CONTROL_FD
    #[arg(long, help_heading = "Signs of progress and life")]
    pub control: bool,
    /// Give the command NOTIFY_SOCKET, as systemd does; once it sends READY=1, it is a service
    #[arg(long, conflicts_with = "control", help_heading = "Signs of progress and life")]
    notify: bool,
    /// The command is stuck if it sends no WATCHDOG=1 for this long; implies --notify
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, conflicts_with = "control")]
    #[arg(help_heading = "Signs of progress and life")]
    watchdog: Option<String>,
    // Kept as text, because clap repeats a value that it refuses, password and all.
    /// The command is a server, and is stuck if it neither answers this probe nor shows life: a URL
    /// as for --require, or exec:COMMAND; implies --service
    #[arg(long, value_name = "URL", conflicts_with_all = ["control", "notify", "watchdog", "dialect"])]
    #[arg(help_heading = "Signs of progress and life")]
    pub alive: Option<String>,
    /// Count a change to this file, or to anything in this folder, as progress; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Signs of progress and life")]
    progress_file: Vec<PathBuf>,
    /// Count the work of this process and its descendants as life; they are never signalled; may be
    /// repeated
    #[arg(long, value_name = "PID", allow_negative_numbers = true, value_parser = live_process)]
    #[arg(help_heading = "Signs of progress and life")]
    pub watch_pid: Vec<u32>,
    /// Count a line of output that matches as life, and not as progress; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::new)]
    #[arg(help_heading = "Signs of progress and life")]
    ignore_output: Vec<Pattern>,

    #[command(flatten)]
    pub unattended: UnattendedArgs,

    #[command(flatten)]
    pub stream: StreamArgs,

    #[command(flatten)]
    pub rpc: RpcArgs,

    #[command(flatten)]
    pub restart: RestartArgs,

    /// The signal that asks the command to end, before SIGKILL
    #[arg(long, value_name = "SIGNAL", default_value = "TERM", help_heading = "Removal")]
    pub signal: Signal,
    /// Which processes get --signal first: all of them, or under `mixed` only the command itself
    #[arg(long, value_name = "MODE", default_value = "tree", help_heading = "Removal")]
    kill_mode: KillModeName,
    /// Stop the command when unwedge receives this signal, as it does on SIGTERM; may be repeated
    #[arg(long, value_name = "SIGNAL", value_parser = stop_signal, help_heading = "Removal")]
    pub stop_signal: Vec<Signal>,
    /// Stop the command when the process that started unwedge exits
    #[arg(long, help_heading = "Removal")]
    pub die_with_parent: bool,
    /// First send a stuck command this signal, such as QUIT for a thread dump
    #[arg(long, value_name = "SIGNAL", help_heading = "Removal")]
    pub dump_signal: Option<Signal>,
    /// Run this with sh before a stuck command is removed; the facts are in UNWEDGE_STUCK_*
    /// variables
    #[arg(long, value_name = "CMD", help_heading = "Removal")]
    pub on_stuck: Option<OsString>,
    /// The longest wait after --dump-signal or --on-stuck [default: 2s, or 10s with --on-stuck]
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, help_heading = "Removal")]
    dump_wait: Option<String>,
    /// What to do with processes that remain when the command exits by itself
    #[arg(long, value_name = "WHAT", default_value = "kill", help_heading = "Removal")]
    leftovers: Leftovers,
    /// Say when the command is stuck, but never remove it
    #[arg(long, help_heading = "Removal")]
    pub observe_only: bool,

    /// At the end, replace this file atomically with a JSON report
    #[arg(long, value_name = "FILE", help_heading = "Records")]
    pub report: Option<PathBuf>,
    /// Append a JSON line to this file for each change of health and each step of a removal
    #[arg(long, value_name = "FILE", help_heading = "Records")]
    pub events: Option<PathBuf>,
    #[command(flatten)]
    pub journal: crate::journal::JournalArgs,

    #[command(flatten)]
    pub health: HealthArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Leftovers {
    Kill,
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum KillModeName {
    Tree,
    Mixed,
}

fn stop_signal(text: &str) -> Result<Signal, String> {
    match text.parse::<Signal>().map_err(|error| error.to_string())? {
        signal if signal.number() == libc::SIGCHLD => {
            Err("it only tells of unwedge's own children".into())
        }
        signal if !signals::can_be_taken(signal) => Err("it cannot be caught".into()),
        signal => Ok(signal),
    }
}

impl RunArgs {
    pub fn limits(&self) -> Result<Limits, Failure> {
        let mut limits = self.limits.read()?;
        for (limit, text) in [(Limit::Watchdog, &self.watchdog), (Limit::DumpWait, &self.dump_wait)]
        {
            if let Some(text) = text {
                limits.add(limit, limits::flag(limit), text)?;
            }
        }
        if self.alive.is_some() {
            limits.rule_out_progress_timeout("--alive")?;
        } else if let Some(flag) = self.health.given()
            && !(limits.has(Limit::ProgressTimeout) || self.rpc.is_given())
        {
            limits.add(Limit::ProgressTimeout, flag.into(), "off")?;
        }
        if limits.has(Limit::DumpWait) && self.dump_signal.is_none() && self.on_stuck.is_none() {
            return Err(Failure::ours("--dump-wait needs --dump-signal or --on-stuck"));
        }
        self.check_progress_folders()?;
        Ok(limits)
    }

    /// A record of ours in a progress folder would make each of our own writes the child's progress.
    fn check_progress_folders(&self) -> Result<(), Failure> {
        let records = [
            ("--events", &self.events),
            ("--journal", &self.journal.journal),
            ("--health-file", &self.health.health_file),
        ];
        for (flag, record) in records {
            let Some(record) = record.as_deref().map(resolved) else { continue };
            let holds =
                |path: &&PathBuf| record.parent().is_some_and(|it| it.starts_with(resolved(path)));
            if let Some(folder) = self.progress_file.iter().find(holds) {
                return Err(Failure::ours(format!(
                    "{flag} is inside --progress-file {folder:?}, where unwedge's own writes would count as progress"
                )));
            }
        }
        Ok(())
    }

    pub fn policy(&self, limits: &Limits) -> Result<Policy, Failure> {
        let builder = Policy::builder().observe_only(self.observe_only);
        let policy = limits.build(builder.keep_leftovers(self.leftovers == Leftovers::Keep))?;
        Ok(if self.rpc.is_given() { policy.for_rpc_server() } else { policy })
    }

    pub fn restart_policy(&self) -> Result<RestartPolicy, Failure> {
        let policy = self.restart.policy(When::Never)?;
        let Some(flag) = self.restart.given().filter(|_| restarts(&policy)) else {
            return Ok(policy);
        };
        let contradiction = if self.observe_only {
            "--observe-only, which acts on nothing"
        } else if self.rpc.protocol() == Some(Protocol::Lsp) {
            "--protocol lsp: only the editor knows which documents a new server must open"
        } else if self.leftovers == Leftovers::Keep && policy.when() != When::Stuck {
            "--leftovers keep: an attempt starts only when nothing is left of the last"
        } else {
            return Ok(policy);
        };
        Err(Failure::ours(format!("{flag} contradicts {contradiction}")))
    }

    /// Whether there can be a second attempt.
    pub fn may_restart(&self) -> bool {
        self.restart.policy(When::Never).is_ok_and(|policy| restarts(&policy))
    }

    /// Makes a `--progress-file` that is one of our descriptors outlast our letting go of that.
    pub fn hold_progress_files(&mut self) {
        self.progress_file.iter_mut().for_each(|path| *path = descriptors::lasting_path(path));
    }

    pub fn kind(&self, limits: &Limits) -> PeerKind {
        match (self.control, self.notifies(limits)) {
            (true, _) => PeerKind::worker(),
            (_, true) => PeerKind::notifying_command(),
            _ if self.stream.dialect.is_some() => PeerKind::streaming_command(),
            _ if self.alive.is_some() => PeerKind::probed_command(),
            _ if self.rpc.is_given() => PeerKind::rpc_server(),
            _ => PeerKind::command(),
        }
    }

    fn notifies(&self, limits: &Limits) -> bool {
        self.notify || limits.value(Limit::Watchdog).is_some()
    }

    /// Whether a flag has to see each byte of the output as it is written.
    pub fn reads_output(&self) -> bool {
        self.stream.dialect.is_some()
            || !self.ignore_output.is_empty()
            || self.unattended.reads_output()
    }

    /// The child, with its output, its probe, its hook and what is watched still to be set.
    pub fn child(&self, limits: &Limits, policy: &Policy) -> Command {
        let mut child = without_our_variables(Command::new(&self.command[0]))
            .args(&self.command[1..])
            .policy(policy)
            .stdin(Stdin::inherit())
            .control(self.control)
            .notify(self.notifies(limits))
            .kill_mode(match self.kill_mode {
                KillModeName::Tree => KillMode::Tree,
                KillModeName::Mixed => KillMode::Mixed,
            })
            .terminate_signal(self.signal);
        child = self.progress_file.iter().fold(child, Command::progress_file);
        if let Some(signal) = self.dump_signal {
            child = child.dump_signal(signal);
        }
        if !self.ignore_output.is_empty() {
            let patterns = self.ignore_output.clone();
            child = child.ignore_output(move |line| patterns.iter().any(|it| it.is_match(line)));
        }
        child = self.stream.apply(self.unattended.apply(child));
        unwedge_driver::internal::stand_in(child, self.may_restart())
    }

    pub fn hook(&self) -> Option<Command> {
        self.on_stuck.as_ref().map(shell)
    }
}

/// A script that a flag gave.
pub fn shell(script: impl AsRef<OsStr>) -> Command {
    without_our_variables(Command::new("/bin/sh")).arg("-c").arg(script.as_ref())
}

fn restarts(policy: &RestartPolicy) -> bool {
    policy.when() != When::Never && policy.max_restarts() != Some(0)
}

fn live_process(text: &str) -> Result<u32, String> {
    let pid = crate::why::parse_pid(text)?;
    unwedge_driver::internal::find_process(pid).map(|_| pid).map_err(|error| error.to_string())
}

/// With the links resolved in as much of it as exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(real).unwrap_or(path)
}

/// An `unwedge` further down has limits of its own.
fn without_our_variables(command: Command) -> Command {
    limits::variables().map(|(_, name)| name).fold(command, Command::env_remove)
}
