//! Choosing one runtime brings in no other.

use std::process::Command;

/// The names of the crates that `package` is built from.
fn built_from(package: &str) -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "--edges=normal,build",
        "--prefix=none",
        "--package",
        package,
    ]);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

#[test]
fn each_adapter_has_only_its_own_runtime() {
    const RUNTIMES: [&str; 3] = ["tokio", "smol", "async-std"];
    for own in RUNTIMES {
        let crates = built_from(&format!("unwedge-{own}"));
        let has = |runtime: &&str| crates.iter().any(|name| name == runtime);
        assert_eq!(RUNTIMES.into_iter().filter(has).collect::<Vec<_>>(), [own]);
    }
}

#[test]
fn nothing_that_ships_depends_on_the_async_std_adapter() {
    let adapters = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../adapters")).unwrap();
    for adapter in adapters.map(|entry| entry.unwrap().path()) {
        let manifest = std::fs::read_to_string(adapter.join("Cargo.toml")).unwrap();
        assert_eq!(manifest.contains("unwedge-async-std"), adapter.ends_with("async-std"));
    }
}
