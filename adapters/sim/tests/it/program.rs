//! The `unwedge-sim` program.

use std::process::Command;

/// Its status, stdout and stderr.
fn run(arguments: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unwedge-sim"));
    let output = command.args(arguments.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn the_same_seeds_give_the_same_digest_in_another_process() {
    let (status, report, errors) = run("--seeds 5 --from 7");
    assert_eq!((status, &errors[..]), (Some(0), ""));
    assert!(report.starts_with("seeds: 5\nsimulated time: "), "{report}");
    assert!(report.contains("\nwaivers for failed calls: "), "{report}");
    assert_eq!(run("--seeds 5 --from 7").1, report);

    let digest = |report: &str| report.split_once("digest: ").unwrap().1.to_owned();
    assert_ne!(digest(&run("--seeds 5 --from 8").1), digest(&report));
}

#[test]
fn a_trace_shows_the_scenario_and_its_outcome() {
    let (status, trace, _) = run("--seed 1 --trace");
    assert_eq!(status, Some(0));
    assert!(trace.contains("peer 0: ") && trace.contains("peer 0  Outcome("), "{trace}");
}

#[test]
fn bad_usage_names_its_cause() {
    for (arguments, cause) in [
        ("", "give --seeds N or --seed K"),
        ("--seeds many", "--seeds: "),
        ("--seeds 0", "more than zero"),
        ("--seed 1 --seeds 2", "cannot be combined"),
        ("--seeds 2 --from 18446744073709551615", "the last seed"),
        ("--sedes 2", "--sedes"),
    ] {
        let (status, report, errors) = run(arguments);
        assert_eq!((status, &report[..]), (Some(2), ""), "{arguments}");
        assert!(errors.contains(cause), "{arguments}: {errors}");
    }
}
