//! Mistakes in the health flags stop start-up, and name themselves.

use super::listener;
use crate::harness::Run;

#[test]
fn each_ends_with_125_before_the_child_starts_and_repeats_no_password() {
    let taken = listener();
    let in_use = format!("--health-file health --health-addr {}", taken.local_addr().unwrap());
    for (flags, cause) in [
        ("--require db=mysql://u:hunter2@localhost", "--require db: unknown scheme `mysql`"),
        ("--optional db=redis://:hunter2@localhost:x", "--optional db: the URL must be"),
        ("--require postgres://u:hunter2@localhost?sslmode=disable", "NAME=URL"),
        ("--require db=", "no scheme"),
        ("--require db=sqlite:a --optional db=sqlite:b", "the name `db` is used twice"),
        ("--require db=sqlite:a", "--require needs --health-addr or --health-file"),
        (&in_use, "in use"),
        ("--health-addr 8081", "--health-addr 8081"),
        ("--health-file .", "not a regular file"),
        ("--drain-delay inf", "a drain must end"),
        ("--drain-delay -1s", "--drain-delay"),
        ("--health-file health --busy-limit 1m", "--busy-limit contradicts --health-file"),
    ] {
        let ended = Run::shell(flags, "echo started").finish();
        assert_eq!((ended.status.code(), ended.text()), (Some(125), ""), "{flags}");
        assert!(!ended.assert_said(cause).stderr.contains("hunter2"), "{flags}");
        assert!(!ended.path("health").exists(), "{flags}");
    }
}
