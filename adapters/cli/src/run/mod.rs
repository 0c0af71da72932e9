//! `unwedge run`: one child, from its start to our exit status.
//!
//! The loop has a thread of its own, so that nothing here can delay a verdict. Another thread
//! takes signals. The main thread turns events into words and records, which further threads write.

mod args;
mod console;
mod files;
mod forward;
mod health;
mod job_control;
mod records;
mod reporter;
mod stderr;
mod stream;
mod unattended;
mod writer;

use std::io::ErrorKind;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use unwedge_driver::blocking::{Supervisor, block_on};
use unwedge_driver::internal::spawn_thread;
use unwedge_driver::journal::Journal;
use unwedge_driver::{Builder, Command, Error, Event, Keeper, Outcome, Peer};

pub use args::{EXAMPLES, RunArgs};
pub use records::{evidence, member, millis};
pub use stderr::escape;

use crate::journal;
use crate::os::descriptors;
use crate::os::parent::Parent;
use crate::os::signals::Signals;
use crate::redact::redact;
use crate::status::{Failure, Status};
use console::Console;
use forward::Forwarder;
use health::{DrainController, Health};
use job_control::JobControl;
use records::Records;
use reporter::Reporter;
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

fn supervise(args: RunArgs, keeper: Keeper, patience: &mut Duration) -> Result<Status, Failure> {
    let parent = args.die_with_parent.then(Parent::current);
    let limits = args.limits()?;
    let policy = args.policy(&limits)?;
    let mut stream = Stream::new(&args.stream)?;
    files::check(&[
        ("--report", &args.report),
        ("--events", &args.events),
        ("--journal", &args.journal.journal),
        ("--health-file", &args.health.health_file),
    ])?;
    let journal = args.journal.open()?;
    let mut records = Records::open(&args)?;
    let mut reporter = Reporter::new(&args, &policy, args.notifies(&limits));
    reporter.warn(journal::check_tail(journal.as_ref()));
    if let Some(None) = parent {
        reporter.say("--die-with-parent cannot see a parent outside our PID namespace".into());
    }
    let mut console = Console::open(&args);
    // Before any thread starts, so that every thread has them blocked.
    let signals = Signals::block();
    let health = Health::start(&args, &policy)?;

    let mut child =
        console.connect(args.child(&limits, &policy).keeper(keeper), &args).map_err(unable)?;
    let launch = unwedge_driver::internal::launch_mut(&mut child);
    launch.dispositions = Some(signals.inherited);
    launch.threads.extend(args.unattended.ci.then_some(unattended::THREAD));
    launch.threads.extend([LOOP_THREAD, forward::SIGNALS_THREAD]);
    launch
        .threads
        .extend(records.thread().into_iter().chain(parent.map(|_| forward::PARENT_THREAD)));
    if let Some(mut hook) = args.hook() {
        unwedge_driver::internal::launch_mut(&mut hook).dispositions = Some(signals.inherited);
        child = child.on_stuck(hook);
    }
    let console = Arc::new(console);
    let (peer, the_loop) =
        start(child, &health.drain, journal.as_ref()).inspect_err(|failure| {
            reporter.warn(records.spawn_failed(failure, PATIENCE));
        })?;
    descriptors::let_go();
    let job_control = Arc::new(JobControl::new(&policy));
    let forwarder = Forwarder {
        peer: peer.clone(),
        console: console.clone(),
        job_control: job_control.clone(),
        drain: health.drain.clone(),
        stop_signals: args.stop_signal.clone(),
    };
    let attending = forwarder
        .start(signals, parent.flatten())
        .and_then(|()| console.attend(peer.clone(), &policy, records.on_long_prompt(peer.pid())))
        .and_then(|()| {
            args.unattended.break_silence(&peer, &reporter.label, &policy, reporter.kind)
        });
    if let Err(error) = attending {
        peer.kill();
        block_on(peer.wait());
        return Err(Failure::ours(format!("cannot start a thread: {error}")));
    }

    let outcome = follow(
        &peer,
        &console,
        &job_control,
        &health.drain,
        &mut reporter,
        &mut records,
        &mut stream,
    );
    console.finish(&outcome);
    let status = Status::of(&outcome, args.signal);
    reporter.outcome(&outcome);
    stream.finish(&outcome, &mut records.extra).into_iter().for_each(|line| reporter.say(line));
    if outcome.output_lost() {
        *patience = LITTLE_PATIENCE;
    }
    reporter.warn(records.finish_events(*patience).inspect_err(|_| *patience = LITTLE_PATIENCE));
    let reported = records.report(peer.pid(), &outcome, status, *patience);
    reporter.warn(reported.inspect_err(|_| *patience = LITTLE_PATIENCE));
    reporter.warn(journal::finish(journal, the_loop));
    Ok(status)
}

/// Starts the child while we have one thread, which lets its keeper be forked, and then the loop.
fn start(
    child: Command,
    drain: &DrainController,
    journal: Option<&Journal>,
) -> Result<(Peer, JoinHandle<()>), Failure> {
    // Without this the tree would only outlive a killed keeper, so a refusal is no reason to stop.
    let _ = unwedge_driver::internal::become_subreaper();
    let builder = drain.monitor.iter().fold(Supervisor::builder(), Builder::monitor);
    let builder = journal.into_iter().fold(builder, Builder::journal);
    let (supervisor, runner) = builder.build_with_runner().map_err(unable)?;
    let peer = supervisor.spawn(child).map_err(unstarted)?;
    Ok((peer, spawn_thread(LOOP_THREAD, runner).map_err(unable)?))
}

fn unable(error: std::io::Error) -> Failure {
    Failure::ours(format!("cannot supervise: {error}"))
}

fn unstarted(error: Error) -> Failure {
    let Error::Exec { program, error, .. } = error else {
        return Failure::ours(format!("cannot start the command: {error}"));
    };
    let found = error.kind() != ErrorKind::NotFound;
    // After a flag that was left out, this may be a URL with its password.
    let program = redact([program.to_string_lossy()]);
    Failure {
        message: format!("cannot run {program:?}: {error}"),
        status: if found { Status::CANNOT_EXECUTE } else { Status::NOT_FOUND },
    }
}

fn follow(
    peer: &Peer,
    console: &Console,
    job_control: &JobControl,
    drain: &DrainController,
    reporter: &mut Reporter,
    records: &mut Records,
    stream: &mut Stream<'_>,
) -> Outcome {
    let mut events = peer.events();
    while let Some(event) = block_on(events.next()) {
        drain.event(&event);
        match event {
            Event::Suspended(signal) => job_control.follow_stop(signal, peer, console),
            Event::Step { .. } => job_control.removing(),
            _ => {}
        }
        reporter.stop = drain.first_stop();
        stream.event(&event);
        reporter.warn(records.event(peer.pid(), &event));
        // Words on a full-screen program's display would vanish with it.
        reporter.event(&event, console.is_taken_over());
    }
    drain.leaving();
    block_on(peer.wait())
}
