//! The process layer by itself, without a loop.

mod adoption;
mod descriptors;
mod dispositions;
mod environment;
mod exec_errors;
mod job_control;
mod keeper_death;
mod owner_death;
mod reaping;
mod sampling;

use std::io::{BufRead, BufReader, PipeReader, Read, pipe};

use unwedge_driver::internal::{Launch, Process, TreeStatus, launch};
use unwedge_driver::now;
use unwedge_tests::{eventually, fixture, steps};

use crate::setup::Setup;

fn command(setup: Setup, program: impl Into<std::ffi::OsString>, args: &[&str]) -> Launch {
    Launch {
        args: args.iter().map(Into::into).collect(),
        keeper: setup.keeper(),
        portable: setup.portable,
        ..Launch::new(program)
    }
}

fn script(setup: Setup, script: &str) -> Launch {
    let args = steps(script).into_iter().map(Into::into).collect();
    Launch { args, ..command(setup, fixture(), &[]) }
}

/// A launched child and its stdout.
struct Running {
    process: Box<dyn Process>,
    stdout: BufReader<PipeReader>,
}

impl Running {
    fn start(mut child: Launch) -> Self {
        let (reader, writer) = pipe().unwrap();
        child.stdio[1] = Some(writer.into());
        Self { process: launch(child).unwrap(), stdout: BufReader::new(reader) }
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    fn until(&mut self, what: &str, done: impl Fn(&TreeStatus) -> bool) -> TreeStatus {
        eventually(what, || done(&self.process.status(now())));
        self.process.status(now())
    }

    /// All that it has yet to print, once it has exited with 0.
    fn output(mut self) -> String {
        let mut output = String::new();
        self.stdout.read_to_string(&mut output).unwrap();
        let exit = self.until("the tree is empty", |status| status.empty).exit;
        assert_eq!(exit.and_then(|exit| exit.code()), Some(0), "after {output:?}");
        self.process.release();
        output
    }
}

/// A fixture that supervises another, started with std so that the test can kill it.
struct Owner {
    child: std::process::Child,
    stdout: BufReader<std::process::ChildStdout>,
}

impl Owner {
    fn start(script: &str) -> Self {
        let mut command = std::process::Command::new(fixture());
        command.args(steps(script)).stdout(std::process::Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn line(&mut self) -> String {
        (&mut self.stdout).lines().next().expect("a line").unwrap()
    }
}

/// The steps before which a fixture forks its keeper, and before which it must exec it.
const FORKED_AND_EXECUTED: [&str; 2] = ["", "poller"];
