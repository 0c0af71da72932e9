use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use unwedge_driver::internal::Launch;

use super::{Running, command};
use crate::setup::{SIGHTED, under};

#[test]
fn the_child_gets_exactly_the_variables_asked_for() {
    under(SIGHTED, |setup| {
        let changes = [("A", Some("1")), ("B", Some("2")), ("A", Some("x=y")), ("B", None)];
        let env = changes.map(|(name, value)| (name.into(), value.map(Into::into))).into();
        let child = Launch { env, env_clear: true, ..command(setup, "env", &[]) };
        assert_eq!(Running::start(child).output(), "A=x=y\n");
    });
}

#[test]
fn large_and_odd_arguments_arrive_whole() {
    under(SIGHTED, |setup| {
        let mut child = command(setup, "sh", &["-c", r#"printf %s "$@" | wc -c"#, "sh", ""]);
        child.args.extend(vec![OsString::from_vec(vec![0xff; 100_000]); 8]);
        assert_eq!(Running::start(child).output().trim(), "800000");
    });
}
