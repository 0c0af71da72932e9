//! Flags that could not work are refused before the child starts.

use crate::run;

#[test]
fn the_message_names_the_flag() {
    for (flags, named) in [
        ("--dialect openai", "openai-chat"),
        ("--detect-loops", "--dialect"),
        ("--timeout 5s", "--deadline"),
        ("--timeout=5s", "--deadline"),
        ("--timeout", "--deadline"),
        ("--dialect auto --control", "--control"),
        ("--dialect auto --ignore-output x", "--ignore-output"),
        ("--probe-url http://127.0.0.1 --probe-model m", "--dialect"),
        ("--dialect auto --probe-url http://127.0.0.1", "--probe-model"),
        ("--dialect auto --probe-model m", "--probe-url"),
        ("--dialect auto --probe-url ftp://me:secret@127.0.0.1 --probe-model m", "--probe-url"),
        ("--dialect auto --probe-url http://127.0.0.1 --probe-model=", "--probe-model"),
    ] {
        let words: Vec<_> = flags.split(' ').chain(["--", "echo", "started"]).collect();
        let ran = run(&words, &[], None);
        assert_eq!((ran.status, ran.stdout.len()), (125, 0), "{flags}");
        assert!(ran.stderr.contains(named) && !ran.stderr.contains("secret"), "{}", ran.stderr);
    }
}
