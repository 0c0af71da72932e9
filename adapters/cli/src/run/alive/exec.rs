//! `--alive exec:COMMAND`.

use std::sync::Arc;
use std::time::Duration;

use unwedge_driver::blocking::{Supervisor, block_on};
use unwedge_driver::internal::{Ask, Dispositions, Reply, launch_mut};
use unwedge_driver::{AliveProbe, Command, Exit, Keeper, Outcome, Output, Policy, Step};

use crate::redact::redact;
use crate::run::args::shell;

/// Enough for the last line of what a probe writes.
const KEPT_OUTPUT: usize = 1024;

/// Dropping it kills the probes that still run, and waits until they are gone.
#[derive(Debug)]
pub struct Exec(Arc<Runner>);

#[derive(Debug)]
struct Runner {
    script: String,
    keeper: Keeper,
    dispositions: Dispositions,
    policy: Policy,
    /// One of its own, so that probes stay out of the journal.
    supervisor: Supervisor,
}

impl Exec {
    pub fn new(script: &str, keeper: &Keeper, dispositions: Dispositions) -> Result<Self, String> {
        if script.trim().is_empty() {
            return Err("exec: must be followed by a command".into());
        }
        // A probe has no limit, and is killed at once when it is given up or its shell has exited.
        let policy = Policy::builder().service().first_step(Step::Kill);
        let policy = policy.cancel_grace(Duration::ZERO).grace(Duration::ZERO).build();
        Ok(Self(Arc::new(Runner {
            script: script.into(),
            keeper: keeper.clone(),
            dispositions,
            policy: policy.expect("these settings agree"),
            supervisor: Supervisor::new().map_err(|error| format!("cannot run probes: {error}"))?,
        })))
    }
}

impl AliveProbe for &Exec {
    fn into_ask(self) -> Ask {
        let runner = self.0.clone();
        Arc::new(move || Box::pin(runner.clone().ask()))
    }
}

impl Drop for Exec {
    fn drop(&mut self) {
        block_on(self.0.supervisor.drain(Duration::ZERO));
    }
}

impl Runner {
    async fn ask(self: Arc<Self>) -> Reply {
        match self.supervisor.spawn(self.command()) {
            Ok(probe) => reply(&probe.wait().await),
            Err(error) => Reply::NotAsked(format!("it could not be started: {error}")),
        }
    }

    fn command(&self) -> Command {
        let mut command = (shell(&self.script).policy(&self.policy).keeper(self.keeper.clone()))
            .stdout(Output::capture(KEPT_OUTPUT))
            .stderr(Output::with_stdout());
        launch_mut(&mut command).dispositions = Some(self.dispositions);
        launch_mut(&mut command).is_helper = true;
        command
    }
}

fn reply(outcome: &Outcome) -> Reply {
    let ended = match outcome.exit() {
        Some(Exit::Code(0)) => return Reply::Answered,
        Some(Exit::Code(code)) => format!("it exited with status {code}"),
        Some(Exit::Signal(number)) => format!("it died of signal {number}"),
        _ => return Reply::NotAsked("its status was lost".into()),
    };
    Reply::Failed(match outcome.stdout().text().trim().lines().last() {
        Some(line) => format!("{ended}: {}", redact([line])),
        None => ended,
    })
}
