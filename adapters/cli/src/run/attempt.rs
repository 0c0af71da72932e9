//! One attempt: starting the child, and following it to its outcome.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use unwedge_core::restart::{Attempt, AttemptEnd, Reason};
use unwedge_driver::blocking::{Supervisor, block_on};
use unwedge_driver::internal::{Dispositions, Stat, find_process, launch_mut};
use unwedge_driver::{Command, Error, Event, Keeper, Outcome, Peer, Policy};

use super::RunArgs;
use super::alive::Alive;
use super::console::Console;
use super::health::DrainController;
use super::job_control::JobControl;
use super::records::Records;
use super::reporter::Reporter;
use super::rpc::Client;
use super::stream::Stream;
use crate::limits::Limits;
use crate::redact::redact;
use crate::status::{Failure, Status};

/// What every attempt shares.
pub struct Launcher<'a> {
    pub args: &'a RunArgs,
    pub limits: &'a Limits,
    pub policy: &'a Policy,
    pub keeper: Keeper,
    pub alive: Option<Alive>,
    /// The processes of `--watch-pid`, as they were before the first attempt.
    pub watched: Vec<Stat>,
    pub client: Option<&'a Client>,
    /// How we were started, which is how the child must start.
    pub dispositions: Dispositions,
    pub supervisor: Supervisor,
    pub console: Arc<Console>,
    pub job_control: Arc<JobControl>,
    pub drain: DrainController,
}

/// How an attempt ended.
pub struct Ended {
    pub pid: Option<u32>,
    pub result: Result<Outcome, Failure>,
    pub status: Status,
}

impl Launcher<'_> {
    /// Starts the child, once threads with these names are waiting to serve it.
    pub fn start(&self, attempt: Attempt, threads: Vec<&'static str>) -> Result<Peer, Failure> {
        let args = self.args;
        let child = args.child(self.limits, self.policy).keeper(self.keeper.clone());
        let mut child = self.console.connect(child, args).map_err(unable)?;
        child = self.watched_pids(attempt).into_iter().fold(child, Command::watch_pid);
        if let Some(alive) = &self.alive {
            child = alive.apply(child);
        }
        if let Some(client) = self.client {
            child = client.connect(child);
        }
        // Otherwise the child sees our own attempt, if we are part of one.
        if args.restart.given().is_some() {
            child = child.env("UNWEDGE_ATTEMPT", attempt.to_string());
        }
        launch_mut(&mut child).dispositions = Some(self.dispositions);
        launch_mut(&mut child).threads.extend(threads);
        if let Some(mut hook) = args.hook() {
            launch_mut(&mut hook).dispositions = Some(self.dispositions);
            child = child.on_stuck(hook);
        }
        let peer = self.supervisor.spawn(child).map_err(unstarted)?;
        self.job_control.started();
        self.drain.started();
        Ok(peer)
    }

    /// Each must exist at the first attempt. Later one may have ended, and its id be another's.
    fn watched_pids(&self, attempt: Attempt) -> Vec<u32> {
        if attempt.number() == 1 {
            return self.args.watch_pid.clone();
        }
        let remains = |old: &&Stat| find_process(old.pid).is_ok_and(|new| new.is(old));
        self.watched.iter().filter(remains).map(|process| process.pid).collect()
    }

    /// Turns the child's events into words and records, until nothing is left of it.
    pub fn follow(
        &self,
        peer: &Peer,
        reporter: &mut Reporter,
        records: &mut Records,
        mut stream: Stream<'_>,
    ) -> Ended {
        let Self { console, job_control, drain, .. } = self;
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
        job_control.ended();
        let outcome = block_on(peer.wait());
        console.finish(&outcome);
        reporter.outcome(&outcome);
        stream.finish(&outcome, &mut records.extra).into_iter().for_each(|line| reporter.say(line));
        let status = Status::of(&outcome, self.args.signal);
        Ended { pid: peer.pid(), result: Ok(outcome), status }
    }
}

impl Ended {
    pub fn unstarted(failure: Failure) -> Self {
        Self { pid: None, status: failure.status, result: Err(failure) }
    }

    pub fn for_restarter(&self) -> AttemptEnd {
        let Ok(outcome) = &self.result else { return AttemptEnd::NOT_STARTED };
        let end = AttemptEnd::from(outcome);
        // As under `| head`: nobody would read another attempt's output.
        let closed = outcome.output_error().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe);
        if closed || outcome.output_lost() { end.with_reason(Reason::Stopped) } else { end }
    }
}

pub fn unable(error: io::Error) -> Failure {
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
