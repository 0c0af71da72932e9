//! `unwedge run --journal`, `unwedge replay` and `unwedge journal convert`.

mod converting;
mod memory;
mod recording;
mod replaying;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const UNWEDGE: &str = env!("CARGO_BIN_EXE_unwedge");
/// A command that prints once and then hangs, under a limit that soon removes it.
const HANG: [&str; 6] = ["--progress-timeout", "1s", "--", "sh", "-c", "echo hi; exec sleep 30"];

/// A folder in which commands run.
struct Folder(TempDir);

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(UNWEDGE);
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    fn unwedge(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    fn hang(&self, flags: &str) {
        assert_eq!(Ran::of(self.command(&format!("run {flags}")).args(HANG)).status, 124);
    }

    /// The lines of `unwedge replay --json` that are this event.
    fn events(&self, arguments: &str, event: &str) -> Vec<Value> {
        let ran = self.unwedge(&format!("replay --json {arguments}"));
        assert_eq!((ran.status, &*ran.stderr), (0, ""));
        let lines = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["event"] == event).collect()
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    fn is_refused(&self, because: &str) {
        assert!(self.status == 125 && self.stderr.contains(because), "{}", self.stderr);
    }
}
