use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use unwedge_driver::Keeper;
use unwedge_driver::internal::{Launch, launch};

use super::{Running, command};
use crate::setup::{KEPT, SIGHTED, under};

fn refusal(child: Launch) -> io::Error {
    launch(child).unwrap_err()
}

/// Written by another process: while any fork of ours had it open, it could not be run.
fn write(path: &Path, text: &str, mode: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut sh = Command::new("sh");
    assert!(sh.args(["-c", r#"echo "$0" > "$1""#, text]).arg(path).status().unwrap().success());
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_missing_program_is_told_from_one_that_may_not_be_run() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("plain"), "exit 0", 0o644);
    under(SIGHTED, |setup| {
        let kind = |program: &str| {
            let env = vec![("PATH".into(), Some(folder.path().into()))];
            let cwd = Some(folder.path().into());
            refusal(Launch { env, cwd, ..command(setup, program, &[]) }).kind()
        };
        for missing in ["absent", "./absent", ""] {
            assert_eq!(kind(missing), ErrorKind::NotFound, "{missing:?}");
        }
        for forbidden in ["plain", "./plain", "/"] {
            assert_eq!(kind(forbidden), ErrorKind::PermissionDenied, "{forbidden:?}");
        }
    });
}

#[test]
fn the_search_passes_over_what_cannot_run_and_gives_a_bare_script_to_the_shell() {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join("first/tool"), "echo wrong", 0o644);
    write(&folder.path().join("second/tool"), r#"echo "$0" "$@""#, 0o755);
    under(SIGHTED, |setup| {
        let env = vec![("PATH".into(), Some("none:first:second".into()))];
        let cwd = Some(folder.path().into());
        let child = Launch { env, cwd, ..command(setup, "tool", &["a  b", "c"]) };
        assert_eq!(Running::start(child).output(), "second/tool a  b c\n");
    });
}

#[test]
fn bad_input_is_named() {
    under(SIGHTED, |setup| {
        let cwd = Launch { cwd: Some("/no/such/folder".into()), ..command(setup, "true", &[]) };
        let name = vec![("A=B".into(), Some("c".into()))];
        for (child, cause) in [
            (cwd, "working directory \"/no/such/folder\""),
            (command(setup, "true", &["a\0b"]), "an argument contains a NUL"),
            (Launch { env: name, ..command(setup, "true", &[]) }, "\"A=B\" cannot name"),
        ] {
            let error = refusal(child);
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}

#[test]
fn a_bad_keeper_is_not_taken_for_a_missing_program() {
    for (program, cause) in [("/no/such/keeper", "No such file"), ("true", "Keeper::init")] {
        let keeper = Some(Keeper::at(program));
        let error = refusal(Launch { keeper, ..command(KEPT, "true", &[]) });
        assert_eq!(error.kind(), ErrorKind::Other);
        let message = error.to_string();
        assert!(message.contains(program) && message.contains(cause), "{message}");
    }
}
