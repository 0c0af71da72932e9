//! Where the fixture program is, and how to tell it what to do.

use std::env;
use std::path::PathBuf;

/// The variable that overrides where [`fixture`] looks.
pub const FIXTURE_VARIABLE: &str = "CARGO_BIN_EXE_fixture";

/// The program of misbehaving children. It can also serve as a keeper.
pub fn fixture() -> PathBuf {
    env::var_os(FIXTURE_VARIABLE).map(PathBuf::from).unwrap_or_else(|| {
        let test = env::current_exe().expect("a test knows its own path");
        let beside = test.ancestors().skip(1).map(|folder| folder.join("fixture"));
        beside.take(2).find(|path| path.is_file()).expect(
"there is no fixture: use `cargo test --workspace`, or first `cargo build -p unwedge-tests`")
    })
}

/// The fixture's arguments for a script such as `ignore TERM say ready hang`.
pub fn steps(script: &str) -> Vec<String> {
    script.split_whitespace().map(str::to_owned).collect()
}
