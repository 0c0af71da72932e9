//! A fixture under a supervisor on tokio, driven from a plain test.

use std::time::Duration;

use tokio::runtime::Runtime;
use unwedge_tests::{PATIENCE, fixture, steps};
use unwedge_tokio::{
    Command, Event, Events, Health, Outcome, Output, Peer, Policy, PolicyBuilder, Step, Supervisor,
};

use crate::setup::Setup;

pub const SECOND: Duration = Duration::from_secs(1);

/// A policy that leaves a child alone, and gives it all the grace that a loaded machine needs.
pub fn patient() -> PolicyBuilder {
    Policy::builder().grace(PATIENCE / 2).kill_wait(PATIENCE / 2)
}

pub fn command(setup: Setup, script: &str, policy: PolicyBuilder) -> Command {
    let command = Command::new(fixture()).args(steps(script)).stdout(Output::stream());
    let mut command = command.policy(&policy.build().unwrap());
    unwedge_driver::internal::launch_mut(&mut command).keeper = setup.keeper();
    unwedge_driver::internal::launch_mut(&mut command).portable = setup.portable;
    command
}

/// A runtime whose loop runs whatever the test's own thread does.
pub fn supervisor() -> (Supervisor, Runtime) {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
    (runtime.block_on(async { Supervisor::new() }).unwrap(), runtime)
}

pub struct Supervised {
    pub peer: Peer,
    /// What it has printed and `line` has not taken.
    pub output: String,
    pub healths: Vec<Health>,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    events: Events,
    _supervisor: Supervisor,
    runtime: Runtime,
}

impl Supervised {
    pub fn start(setup: Setup, script: &str, policy: PolicyBuilder) -> Self {
        Self::spawned_by(|supervisor| supervisor.spawn(command(setup, script, policy)).unwrap())
    }

    pub fn spawned_by(spawn: impl FnOnce(&Supervisor) -> Peer) -> Self {
        let (supervisor, runtime) = supervisor();
        let peer = spawn(&supervisor);
        Self {
            events: peer.events(),
            peer,
            output: String::new(),
            healths: Vec::new(),
            steps: Vec::new(),
            warnings: Vec::new(),
            _supervisor: supervisor,
            runtime,
        }
    }

    pub fn line(&mut self) -> String {
        while !self.output.contains('\n') {
            assert!(self.take_event(), "it ended after {:?}", self.output);
        }
        let line: String = self.output.drain(..=self.output.find('\n').unwrap()).collect();
        line.trim_end().to_owned()
    }

    /// Asks it to stop once it has said that it is ready.
    pub fn stop_when_ready(&mut self) -> Outcome {
        assert_eq!(self.line(), "ready");
        self.peer.stop();
        self.outcome()
    }

    pub fn outcome(&mut self) -> Outcome {
        while self.take_event() {}
        self.runtime.block_on(self.peer.wait())
    }

    fn take_event(&mut self) -> bool {
        let next = async { tokio::time::timeout(PATIENCE, self.events.next()).await };
        match self.runtime.block_on(next).expect("an event in good time") {
            None => return false,
            Some(Event::Stdout(bytes)) => self.output += str::from_utf8(&bytes).unwrap(),
            Some(Event::Verdict { verdict, .. }) => self.healths.push(verdict.health),
            Some(Event::Step { step, .. }) => self.steps.push(step),
            Some(Event::Warning(warning)) => self.warnings.push(warning),
            Some(_) => {}
        }
        true
    }
}
