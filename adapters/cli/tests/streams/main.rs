//! `unwedge run --dialect`, with `cat` on a connection to a loopback provider standing in for curl.

mod keys;
mod loops;
mod refusals;
mod scenes;

use std::os::fd::OwnedFd;
use std::process::Command;

use serde_json::Value;
use unwedge_tests::provider::Provider;

struct Ran {
    status: i32,
    stdout: Vec<u8>,
    stderr: String,
    report: Value,
}

/// Runs `unwedge run` with an empty environment but for `variables`, so that it has no real key.
fn run(words: &[&str], variables: &[(&str, &str)], provider: Option<&Provider>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.json");
    let mut command = Command::new(env!("CARGO_BIN_EXE_unwedge"));
    command.env_clear().env("PATH", env!("PATH")).envs(variables.iter().copied());
    command.arg("run").arg("--report").arg(&report);
    if let Some(provider) = provider {
        command.args(["--probe-url", &provider.url(), "--probe-model", "smol"]);
        command.stdin(OwnedFd::from(provider.body()));
    }
    let output = command.args(words).output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: output.stdout,
        stderr: String::from_utf8(output.stderr).unwrap(),
        report: std::fs::read(report)
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap()),
    }
}
