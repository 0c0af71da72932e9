//! `--detect-loops`.

use crate::run;

const LOOP: &str = r#"
    passage=$(printf %0300d 7)
    for _ in $(seq 500); do printf '{"response":"%s","done":false}\n' $passage; sleep 0.1; done"#;

#[test]
fn the_busy_limit_ends_a_loop_and_says_why() {
    let flags = "--dialect auto --detect-loops --progress-timeout 2s --busy-limit 2500ms -- sh -c";
    let ran = run(&flags.split(' ').chain([LOOP]).collect::<Vec<_>>(), &[], None);
    assert_eq!((ran.status, &ran.report["stream"]), (124, &"stalled".into()));
    assert_eq!(ran.report["loop_length"], 300);
    assert!(ran.stderr.contains("in a loop, repeating one 300-byte passage"), "{}", ran.stderr);
}
