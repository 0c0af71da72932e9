//! A child under a dialect is judged by its stdout alone.

use unwedge_driver::stream::{BuiltIn, StreamEnding};
use unwedge_driver::{Cause, Command, Limit, Outcome, Policy, blocking};
use unwedge_tests::fixture;
use unwedge_tests::provider::{TICK, scene};

fn run_shell(script: &str, policy: &Policy) -> Outcome {
    let command = Command::new("sh").args(["-c", script]).policy(policy);
    blocking::run(command.dialect(BuiltIn::Sse)).unwrap()
}

#[test]
fn stderr_and_cpu_use_do_not_count() {
    let script = r"printf 'data: a\n\n'; i=0
        while [ $i -lt 5000000 ]; do echo 'data: b' >&2; echo >&2; i=$((i + 1)); done";
    let outcome = run_shell(script, &scene("s9_frozen").policy(TICK));
    assert_eq!(outcome.stream().unwrap().ending, StreamEnding::Stalled);
    assert_ne!(outcome.verdict().limit, Some(Limit::BusyLimit));
}

#[test]
fn a_close_completes_a_stream_only_if_the_child_ended_well() {
    let deadline = Policy::builder().deadline(TICK * 20).build().unwrap();
    for (then, policy, ending) in [
        ("exit 0", Policy::default(), StreamEnding::Completed),
        ("exit 18", Policy::default(), StreamEnding::Truncated),
        ("exec sleep 50", deadline, StreamEnding::Truncated),
    ] {
        let outcome = run_shell(&format!(r"printf 'data: a\n\n'; {then}"), &policy);
        assert_eq!(outcome.stream().unwrap().ending, ending, "{then}");
    }
}

#[test]
fn a_child_that_writes_nothing_is_truncated() {
    let command = Command::new(fixture()).dialect(BuiltIn::Auto);
    let outcome = blocking::run(command).unwrap();
    assert_eq!((outcome.cause(), outcome.success()), (Cause::Exited, false));
    assert_eq!(outcome.stream().unwrap().ending, StreamEnding::Truncated);
}
