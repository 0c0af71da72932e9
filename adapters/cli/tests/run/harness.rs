//! Starting the command, and reading what became of it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use unwedge_driver::Signal;
use unwedge_tests::{eventually, fixture, steps};

pub const UNWEDGE: &str = env!("CARGO_BIN_EXE_unwedge");

/// Ignored under `nohup`, in a script's background, and in a command substitution.
const OFTEN_IGNORED: [i32; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// A command in a session of its own, on which neither a developer's terminal nor the way that the
/// tests were started has any effect.
pub fn detached(program: &str) -> Command {
    let mut command = Command::new(program);
    // SAFETY: Both calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            for signal in OFTEN_IGNORED {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// One run, with a folder for its records.
pub struct Run {
    pub command: Command,
    pub folder: TempDir,
}

impl Run {
    /// `unwedge run FLAGS`, with the child still to be named.
    pub fn with(flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = detached(UNWEDGE);
        command.current_dir(&folder).args(["run", "--report", "report", "--events", "events"]);
        command.args(flags).arg("--");
        Self { command, folder }
    }

    pub fn fixture(flags: &str, script: &str) -> Self {
        let mut run = Self::with(&flags.split_whitespace().collect::<Vec<_>>());
        run.command.arg(fixture()).args(steps(script));
        run
    }

    pub fn shell(flags: &str, script: &str) -> Self {
        Self::with(&flags.split_whitespace().collect::<Vec<_>>()).running(&["sh", "-c", script])
    }

    pub fn running(mut self, words: &[&str]) -> Self {
        self.command.args(words);
        self
    }

    pub fn start(mut self) -> Running {
        let mut child = self.command.spawn().unwrap();
        let stdout = child.stdout.take().map(BufReader::new);
        Running { child, stdout, folder: self.folder }
    }

    pub fn finish(self) -> Ended {
        self.start().finish()
    }
}

pub struct Running {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
    pub folder: TempDir,
}

impl Running {
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        unwedge_tests::signal(self.child.id(), signal);
    }

    /// Waits until a line of the events file has this text.
    pub fn await_event(&self, text: &str) {
        let events =
            || std::fs::read_to_string(self.folder.path().join("events")).unwrap_or_default();
        eventually(text, || events().contains(text));
    }

    /// Waits for the exit, without reading any output.
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("unwedge exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    pub fn finish(mut self) -> Ended {
        let mut stdout = Vec::new();
        if let Some(reader) = &mut self.stdout {
            reader.read_to_end(&mut stdout).unwrap();
        }
        let output = self.child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ended { status: output.status, stdout, stderr, folder: self.folder }
    }
}

pub struct Ended {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub folder: TempDir,
}

impl Ended {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name))
            .unwrap_or_else(|_| panic!("no {name}: {}", self.stderr))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.file("report")).unwrap()
    }

    /// The values of `key` in the events that have it: `health` or `step`.
    pub fn events(&self, key: &str) -> Vec<String> {
        let value = |line: &str| {
            Some(serde_json::from_str::<Value>(line).unwrap()[key].as_str()?.to_owned())
        };
        self.file("events").lines().filter_map(value).collect()
    }

    #[track_caller]
    pub fn assert(&self, code: i32, cause: &str) -> &Self {
        let found = (self.status.code(), self.report()["cause"].clone());
        assert_eq!(found, (Some(code), cause.into()), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_said(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }
}
