//! `unwedge run`: one child, from its start to our exit status.
//!
//! The loop has a thread of its own, so that nothing here can delay a verdict. Another thread
//! takes signals. The main thread turns events into words and records.

mod args;
mod console;
mod files;
mod forward;
mod health;
mod narrator;
mod records;
mod stream;
mod voice;

use std::io::ErrorKind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use unwedge_driver::blocking::{Supervisor, block_on};
use unwedge_driver::journal::Journal;
use unwedge_driver::{Builder, Command, Error, Event, Keeper, Outcome, Peer};

pub use args::{EXAMPLES, RunArgs};
pub use records::{evidence, millis};
pub use voice::escape;

use crate::journal;
use crate::os::descriptors;
use crate::os::signals::Signals;
use crate::redact::redact;
use crate::status::{Failure, Status};
use console::Console;
use health::{Health, Steward};
use narrator::Narrator;
use records::Records;
use stream::Stream;

pub fn run(args: RunArgs, keeper: Keeper) -> Result<Status, Failure> {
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
    let mut narrator = Narrator::new(&args, &policy, args.notifies(&limits));
    narrator.warn(journal::check_tail(journal.as_ref()));
    let mut console = Console::open();
    // Before any thread starts, so that every thread has them blocked.
    let signals = Signals::block(console.follows_stops());
    let health = Health::start(&args, &policy)?;

    let judged = args.stream.dialect.is_some();
    let mut child = console.connect(args.child(&limits, &policy).keeper(keeper), judged);
    child.launch_mut().dispositions = Some(signals.inherited);
    if let Some(mut hook) = args.hook() {
        hook.launch_mut().dispositions = Some(signals.inherited);
        child = child.on_stuck(hook);
    }
    let console = Arc::new(console);
    let (peer, the_loop) =
        start(child, &health.steward, journal.as_ref()).inspect_err(|failure| {
            narrator.warn(records.spawn_failed(failure));
        })?;
    descriptors::let_go();
    let attending = forward::start(signals, peer.clone(), console.clone(), health.steward.clone())
        .and_then(|()| console.attend(peer.clone(), &policy));
    if let Err(error) = attending {
        peer.kill();
        block_on(peer.wait());
        return Err(Failure::ours(format!("cannot start a thread: {error}")));
    }

    let outcome =
        follow(&peer, &console, &health.steward, &mut narrator, &mut records, &mut stream);
    console.finish(&outcome);
    let status = Status::of(&outcome, args.signal);
    narrator.outcome(&outcome);
    stream.finish(&outcome, &mut records.extra).into_iter().for_each(|line| narrator.say(line));
    narrator.warn(records.report(peer.pid(), &outcome, status));
    narrator.warn(journal::finish(journal, the_loop));
    narrator.finish(&outcome);
    Ok(status)
}

/// Starts the child while we have one thread, which lets its keeper be forked, and then the loop.
fn start(
    child: Command,
    steward: &Steward,
    journal: Option<&Journal>,
) -> Result<(Peer, JoinHandle<()>), Failure> {
    let unable = |error| Failure::ours(format!("cannot supervise: {error}"));
    // Without this the tree would only outlive a killed keeper, so a refusal is no reason to stop.
    let _ = unwedge_driver::os::become_subreaper();
    let builder = steward.monitor.iter().fold(Supervisor::builder(), Builder::monitor);
    let builder = journal.into_iter().fold(builder, Builder::journal);
    let (supervisor, runner) = builder.build_with_runner().map_err(unable)?;
    let peer = supervisor.spawn(child).map_err(unstarted)?;
    Ok((peer, thread::Builder::new().name("unwedge-loop".into()).spawn(runner).map_err(unable)?))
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
    steward: &Steward,
    narrator: &mut Narrator,
    records: &mut Records,
    stream: &mut Stream<'_>,
) -> Outcome {
    let mut events = peer.events();
    while let Some(event) = block_on(events.next()) {
        steward.event(&event);
        if let Event::Suspended(signal) = event {
            console.follow_stop(signal, peer);
        }
        stream.event(&event);
        narrator.warn(records.event(peer.pid(), &event));
        // Words on a full-screen program's display would vanish with it.
        narrator.event(&event, console.is_taken_over());
    }
    steward.leaving();
    block_on(peer.wait())
}
