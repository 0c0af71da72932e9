//! Where our output is a regular file, the child writes to it directly.

use std::fs::File;
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use crate::harness::Run;

fn logging(mut run: Run) -> (Run, File) {
    let log =
        File::options().create(true).append(true).open(run.folder.path().join("log")).unwrap();
    run.command.stdout(log.try_clone().unwrap());
    (run, log)
}

#[test]
fn the_child_gets_the_file_unless_a_flag_must_read_it() {
    for (flags, kind) in [("", "-f"), ("--ignore-output x", "-p"), ("--ci", "-p"), ("--pty", "-c")]
    {
        let (run, _) = logging(Run::shell(flags, &format!("test {kind} /dev/stdout && echo yes")));
        assert_eq!(run.finish().assert(0, "exited").file("log"), "yes\n", "{flags}");
    }
}

#[test]
fn what_we_said_of_one_attempt_hides_none_of_the_next_ones_output() {
    let flags = "--retries 1 --backoff 10ms --progress-timeout 2s --busy-limit 2s";
    let script = "[ $UNWEDGE_ATTEMPT = 1 ] && exec sleep 50
        for i in $(seq 16); do echo .; sleep 0.25; done";
    let (mut run, log) = logging(Run::shell(flags, script));
    run.command.stderr(log);
    assert!(run.finish().assert(0, "exited").file("log").contains("it passed on attempt 2"));
}

#[test]
fn our_own_lines_in_a_progress_file_are_not_progress_but_the_childs_are() {
    let flags = "--ci --progress-file log --progress-timeout 2s --busy-limit 5s --deadline 40s";
    let script = "for i in $(seq 16); do echo $i >>log; sleep 0.5; done; touch worked
        for i in $(seq 200); do echo again >>other; sleep 0.2; done";
    let (mut run, log) = logging(Run::shell(flags, script));
    run.command.stderr(log);
    let ended = run.finish();
    assert!(ended.assert(124, "stuck").path("worked").exists(), "{}", ended.file("log"));
    assert!(ended.file("log").contains("is still"));
}

#[test]
fn a_touch_of_a_progress_file_that_is_our_log_is_progress() {
    let flags = "--progress-file log --progress-timeout 2s --busy-limit 2s";
    let mut run = Run::shell(flags, "for i in $(seq 16); do touch log; sleep 0.25; done");
    run.command.stderr(File::create(run.folder.path().join("log")).unwrap());
    run.finish().assert(0, "exited");
}

#[test]
fn its_growth_is_progress_and_its_end_is_the_last_output() {
    let run = Run::fixture("--progress-timeout 2s --busy-limit 2s", "tick 0.25 16 say last hang");
    let (run, mut log) = logging(run);
    writeln!(log, "an earlier run").unwrap();
    let ended = run.finish();
    ended.assert(124, "stuck").assert_said("last output: last");
    assert_eq!(ended.report()["evidence"]["last_output"], "tick\n".repeat(16) + "last\n");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs a count of all writes")]
fn another_programs_lines_in_the_same_log_are_not_the_childs_progress() {
    for same_descriptor in [true, false] {
        let (run, shared) = logging(Run::fixture("--progress-timeout 1s --deadline 20s", "hang"));
        let path = run.folder.path().join("log");
        let own = || File::options().append(true).open(&path).unwrap();
        let mut log = if same_descriptor { shared } else { own() };
        let mut run = run.start();
        while run.child.try_wait().unwrap().is_none() {
            writeln!(log, "a neighbour").unwrap();
            sleep(Duration::from_millis(50));
        }
        run.finish().assert(124, "stuck");
    }
}

#[test]
fn our_own_words_in_that_file_are_not_the_childs_output() {
    let flags = "--progress-timeout 1s --deadline 3s --observe-only";
    let (mut run, log) = logging(Run::shell(flags, "echo elsewhere >/dev/null; exec sleep 4"));
    run.command.stderr(log);
    assert_eq!(run.finish().events("health"), ["healthy", "stuck", "deadline_exceeded"]);
}

#[test]
fn our_first_message_begins_on_a_line_of_its_own() {
    let run = || Run::shell("--progress-timeout 1s", "printf unfinished >&2; exec sleep 50");
    assert!(run().finish().stderr.starts_with("unfinished\nunwedge: "));

    let (mut run, log) = logging(run());
    run.command.stderr(log);
    assert!(run.finish().file("log").starts_with("unfinished\nunwedge: "));
}
