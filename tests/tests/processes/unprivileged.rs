use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use unwedge_tests::{FIXTURE_VARIABLE, fixture};

const NOBODY: u32 = 65534;

#[test]
#[ignore = "needs root, to become another user; for any other the suite is this test"]
fn the_whole_suite_passes_without_privileges() {
    // The build's folder may be closed to other users.
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let suite = std::env::current_exe().unwrap();
    // Copied by another process: while any fork of ours had them open, they could not be run.
    let mut copy = Command::new("install");
    assert!(copy.args([&suite, &fixture(), folder.path()]).status().unwrap().success());

    let output = Command::new(folder.path().join(suite.file_name().unwrap()))
        .env(FIXTURE_VARIABLE, folder.path().join("fixture"))
        .current_dir(&folder)
        .uid(NOBODY)
        .gid(NOBODY)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let ran = report.contains("the_tree_goes_when_its_supervisor_is_killed");
    assert!(output.status.success() && ran, "{report}");
}
