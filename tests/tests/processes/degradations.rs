//! Where the system is in the way, supervision says so and goes on.

use std::process::Command;

use unwedge_tests::{fixture, is_gone, signal, steps};
use unwedge_tokio::Signal;

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn the_proc_of_another_namespace_is_not_believed() {
    for (flags, held) in [("--fork", "group"), ("--fork --mount-proc", "tree")] {
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--pid"]).args(steps(flags));
        unshare.arg(fixture()).args(steps("subreaper keep [ exit 3 ]"));
        assert_eq!(stdout(&mut unshare), format!("Code(3) {held}\n"));
    }
}

#[test]
#[ignore = "needs root, to become another user"]
fn a_child_that_may_not_be_signalled_is_named_as_a_survivor() {
    let script = steps("forbidden [ close 1 close 2 hang ]");
    let said = stdout(Command::new(fixture()).args(script));
    let pid: u32 = said.lines().next().unwrap().parse().unwrap();
    assert!(!is_gone(pid));
    signal(pid, Signal::KILL);
    assert_eq!(said, format!("{pid}\nnot permitted to signal process {pid}\nGiveUp [{pid}]\n"));
}

#[test]
fn a_supervisor_that_runs_out_of_descriptors_does_not_convict_a_working_child() {
    let said = stdout(Command::new(fixture()).args(steps("exhausted [ compute 2 ]")));
    assert_eq!(said, "Exited Some(Code(0))\n");
}

#[test]
fn a_host_that_ignores_sigchld_loses_the_status_but_sees_the_end() {
    let said = stdout(Command::new(fixture()).args(steps("ignore CHLD supervise [ exit 3 ]")));
    assert_eq!(said, "Exited Some(Unknown)\n");
}
