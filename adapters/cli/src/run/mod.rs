//! `unwedge run`: one command, from its first start to our exit status.
//!
//! The loop has a thread of its own, so that nothing here can delay a verdict. Another thread
//! takes signals. The main thread starts each attempt, and turns its events into words and records,
//! which further threads write.

mod alive;
mod args;
mod attempt;
mod console;
mod current;
mod files;
mod forward;
mod health;
mod history;
mod input;
mod job_control;
mod pattern;
mod records;
mod reporter;
mod rpc;
mod series;
mod stderr;
mod stream;
mod unattended;
mod writer;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use unwedge_core::restart::Restarter;
use unwedge_driver::blocking::{Supervisor, block_on};
use unwedge_driver::internal::find_process;
use unwedge_driver::internal::spawn_thread;
use unwedge_driver::{Builder, Keeper, Limit};

pub use args::{EXAMPLES, RunArgs};
pub use records::{evidence, member, millis};
pub use stderr::{escape, name};

use crate::os::descriptors;
use crate::os::parent::Parent;
use crate::os::signals::Signals;
use crate::status::{Failure, Status};
use crate::{journal, restart};
use alive::Alive;
use attempt::{Ended, Launcher, unable};
use console::Console;
use current::Current;
use forward::Forwarder;
use health::Health;
use input::Input;
use job_control::JobControl;
use records::Records;
use reporter::Reporter;
use rpc::Client;
use series::Series;
use stream::Stream;

const LOOP_THREAD: &str = "unwedge-loop";
/// How long, at the end, a reader of our records or our stderr may take nothing.
const PATIENCE: Duration = Duration::from_secs(3);
/// The same, once a reader is known to have stalled.
const LITTLE_PATIENCE: Duration = Duration::from_millis(200);

pub fn run(args: RunArgs, keeper: Keeper) -> Result<Status, Failure> {
    let mut patience = PATIENCE;
    let result = supervise(args, keeper, &mut patience);
    stderr::finish(patience);
    result
}

fn supervise(
    mut args: RunArgs,
    keeper: Keeper,
    patience: &mut Duration,
) -> Result<Status, Failure> {
    let parent = (args.die_with_parent || args.rpc.is_given()).then(Parent::current);
    let limits = args.limits()?;
    let (policy, restarts) = (args.policy(&limits)?, args.restart_policy()?);
    args.hold_progress_files();
    let stream = Stream::new(&args.stream)?;
    let client = Client::open(&args)?;
    files::check(&[
        ("--report", &args.report),
        ("--events", &args.events),
        ("--journal", &args.journal.journal),
        ("--health-file", &args.health.health_file),
    ])?;
    let journal = args.journal.open()?;
    let mut records = Records::open(&args)?;
    let mut reporter = Reporter::new(&args, &policy, args.kind(&limits));
    reporter.warn(journal::check_tail(journal.as_ref()));
    if args.die_with_parent && matches!(parent, Some(None)) {
        reporter
            .say("--die-with-parent cannot see a parent outside unwedge's PID namespace".into());
    }
    let (console, input) = (Arc::new(Console::open(&args)), Input::mark(&args));
    // Before any thread starts, so that every thread has them blocked.
    let signals = Signals::block().map_err(unable)?;
    let alive = args.alive.as_ref().map(|text| Alive::new(text, &keeper, signals.inherited));
    let alive = alive.transpose()?;
    let health = Health::start(&args, &policy)?;

    // Without this the tree would only outlive a killed keeper, so a refusal is no reason to stop.
    let _ = unwedge_driver::internal::become_subreaper();
    let builder = health.drain.monitor.iter().fold(Supervisor::builder(), Builder::monitor);
    let builder = journal.iter().fold(builder, Builder::journal);
    let (supervisor, runner) = builder.build_with_runner().map_err(unable).inspect_err(|it| {
        reporter.warn(records.spawn_failed(it, PATIENCE));
    })?;
    let launcher = Launcher {
        args: &args,
        limits: &limits,
        policy: &policy,
        keeper,
        alive,
        watched: args.watch_pid.iter().flat_map(|&pid| find_process(pid)).collect(),
        client: client.as_ref(),
        dispositions: signals.inherited,
        supervisor,
        console,
        job_control: Arc::new(JobControl::new(&policy)),
        drain: health.drain.clone(),
    };
    let mut threads = vec![LOOP_THREAD, forward::SIGNALS_THREAD];
    threads.extend(launcher.console.threads());
    threads.extend(client.iter().flat_map(|_| rpc::THREADS));
    threads.extend(args.unattended.ci.then_some(unattended::THREAD));
    threads.extend(records.thread().into_iter().chain(parent.map(|_| forward::PARENT_THREAD)));

    // The first child is started while we have one thread, which lets its keeper be forked.
    let current = Arc::new(Current::new(Restarter::new(&restarts, restart::seed())));
    let first = current.start_next(None, |attempt| launcher.start(attempt, threads));
    let first = first.expect("nothing can stop us before our threads have started");
    let mut the_loop = None;
    if let Ok(peer) = &first.1 {
        the_loop = Some(spawn_thread(LOOP_THREAD, runner).map_err(unable)?);
        // A later attempt must inherit what this one did.
        if !args.may_restart() {
            descriptors::let_go();
        }
        if let Err(error) =
            attend(&launcher, &current, signals, parent.flatten(), &reporter, &records)
        {
            peer.kill();
            block_on(peer.wait());
            return Err(Failure::ours(format!("cannot start a thread: {error}")));
        }
    }

    let series = Series {
        launcher,
        policy: &restarts,
        current: &current,
        journal: journal.as_ref(),
        reporter: &mut reporter,
        records: &mut records,
        stream,
        input,
    };
    let ended = series.run(first);
    if let Some(client) = client.as_ref().filter(|_| the_loop.is_some()) {
        let has_deadline = limits.value(Limit::Deadline).is_some();
        let is_hurried = || has_deadline || current.why_finished().is_some();
        reporter.warn(client.finish(PATIENCE, is_hurried));
    }
    let result = conclude(ended, &mut reporter, &mut records, patience);
    if let Some(the_loop) = the_loop {
        reporter.warn(journal::finish(journal, the_loop));
    }
    result
}

/// Starts the threads that serve every attempt. The first child has just been started.
fn attend(
    Launcher { args, policy, console, job_control, drain, client, .. }: &Launcher<'_>,
    current: &Arc<Current>,
    signals: Signals,
    parent: Option<Parent>,
    reporter: &Reporter,
    records: &Records,
) -> io::Result<()> {
    let forwarder = Forwarder {
        current: current.clone(),
        console: console.clone(),
        job_control: job_control.clone(),
        drain: drain.clone(),
        stop_signals: args.stop_signal.clone(),
    };
    forwarder.start(signals, parent)?;
    client.iter().try_for_each(|client| client.attend(current, drain))?;
    console.attend(current, policy, records.on_long_prompt())?;
    args.unattended.break_silence(current, &reporter.label, policy, reporter.kind)
}

/// Finishes the records, and gives the status of the last attempt.
fn conclude(
    Ended { pid, result, status }: Ended,
    reporter: &mut Reporter,
    records: &mut Records,
    patience: &mut Duration,
) -> Result<Status, Failure> {
    if result.as_ref().is_ok_and(|outcome| outcome.output_lost()) {
        *patience = LITTLE_PATIENCE;
    }
    reporter.warn(records.finish_events(*patience).inspect_err(|_| *patience = LITTLE_PATIENCE));
    let reported = match &result {
        Ok(outcome) => records.report(pid, outcome, status, *patience),
        Err(failure) => records.spawn_failed(failure, *patience),
    };
    reporter.warn(reported.inspect_err(|_| *patience = LITTLE_PATIENCE));
    result.map(|_| status)
}
