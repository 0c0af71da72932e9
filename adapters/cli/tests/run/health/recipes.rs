//! The flags in the manual's Dockerfile and manifest work, and fit their stop timeouts.

use std::time::Duration;

use unwedge_tests::eventually;

use super::{check, vacant};
use crate::harness::Run;

/// The `--flag=value` words of the block in `language`.
fn flags_of(language: &str) -> Vec<String> {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/health.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let block = manual.split("```").find(|block| block.starts_with(language)).unwrap();
    let words = block
        [block.find(if language == "yaml" { "command:" } else { "ENTRYPOINT" }).unwrap()..]
        .split([' ', '"', '\n']);
    words.filter(|word| word.starts_with("--") && word.contains('=')).map(Into::into).collect()
}

#[test]
fn each_is_accepted_and_stops_in_time() {
    for (language, stop_timeout) in [("dockerfile", 10), ("yaml", 30)] {
        let flags = flags_of(language);
        let wait = |(flag, default): (&str, &str)| {
            let given = flags.iter().find_map(|word| word.strip_prefix(flag));
            given.unwrap_or(default).parse::<jiff::SignedDuration>().unwrap().unsigned_abs()
        };
        let waits = [("--drain-delay=", "0s"), ("--grace=", "5s"), ("--kill-wait=", "3s")];
        assert!(waits.map(wait).iter().sum::<Duration>().as_secs() < stop_timeout);

        let down = vacant();
        let local = (flags.join(" ").replace("/tmp/health.json", "health"))
            .replace("0.0.0.0:8081", &format!("{} --health-file=health", vacant()))
            .replace("127.0.0.1:8000", &down.to_string())
            .replace("@db/", &format!("@{down}/"));
        let run = Run::shell(&local, "for _ in $(seq 400); do [ -e go ] && exit; sleep 0.1; done")
            .start();
        eventually("it probes", || check(&run, "health --ready").1.contains("dependency"));
        std::fs::write(run.folder.path().join("go"), "").unwrap();
        run.finish().assert(0, "exited");
    }
}
