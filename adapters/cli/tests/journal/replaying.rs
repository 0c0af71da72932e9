//! What `unwedge replay` says.

use std::time::Duration;

use unwedge_core::journal::{Mode, Options, Reader, Recorder};
use unwedge_core::{
    Command, Exit, Input, PeerKind, Policy, PolicyBuilder, Sample, Step, Supervisor, Time,
};

use super::{Folder, Ran};

/// A build that prints for 40 s, computes in silence, and deadlocks at 200 s.
fn a_build(mode: Mode, observe_only: bool) -> Vec<u8> {
    a_build_under(mode, Policy::builder().observe_only(observe_only))
}

fn a_build_under(mode: Mode, policy: PolicyBuilder) -> Vec<u8> {
    let empty = Reader::new(mode).finish().unwrap();
    let mut recorder = Recorder::new(Options::new().mode(mode), &empty).unwrap();
    recorder.set_wall_clock(Time::ZERO, Duration::from_secs(1_750_000_000));
    let (mut core, mut now) = (Supervisor::new(), Time::ZERO);
    let policy = policy.build().unwrap();
    let peer = recorder.add(&mut core, now, &policy, PeerKind::command(), "make[4242]").unwrap();
    let at = |seconds| Time::ZERO + Duration::from_secs(seconds);
    let mut script: Vec<_> = (1..=40).map(|second| (at(second), Input::Output)).collect();
    script.push((at(360), Input::Exited { exit: Exit::Code(0), leftovers: false }));
    while let Some(due) = core.poll_timeout() {
        if script[0].0 <= due {
            let input;
            (now, input) = script.remove(0);
            recorder.handle(&mut core, now, peer, input);
        } else {
            now = now.max(due);
            recorder.handle_timeout(&mut core, now);
        }
        while let Some((_, command)) = core.poll_command() {
            let input = match command {
                Command::Sample => Input::Sample(Sample::new(now.min(at(200)).since(at(0)), 0, 0)),
                Command::Step(Step::Terminate) => {
                    Input::Exited { exit: Exit::Signal(15), leftovers: false }
                }
                _ => continue,
            };
            recorder.handle(&mut core, now, peer, input);
        }
    }
    recorder.close(&core);
    recorder.poll_batch().unwrap().bytes().to_vec()
}

fn with(journal: Vec<u8>) -> Folder {
    let folder = Folder::new();
    folder.write("j", journal);
    folder
}

/// Whether the manual shows exactly this output.
#[track_caller]
fn is_in_the_manual(ran: Ran) {
    let manual = include_str!("../../../../docs/journal.md");
    assert!(ran.status == 0 && manual.contains(&format!("\n{}```", ran.stdout)), "{}", ran.stdout);
}

#[test]
fn the_timeline_gives_the_evidence_for_each_verdict() {
    is_in_the_manual(with(a_build(Mode::Delta, false)).unwedge("replay j"));
}

#[test]
fn limit_flags_say_what_would_have_happened() {
    is_in_the_manual(with(a_build(Mode::Delta, true)).unwedge("replay j --busy-limit 150s"));
}

#[test]
fn the_summary_keeps_apart_what_would_have_happened_and_what_is_unknown() {
    let counts = |observe_only, flags: &str| {
        let summary = &with(a_build(Mode::Delta, observe_only)).events(flags, "summary")[0];
        ["convicted", "unknown"].map(|key| summary[key].as_u64().unwrap())
    };
    assert_eq!(counts(true, "j --progress-timeout 5m"), [0, 0]);
    assert_eq!(counts(false, "j --progress-timeout 5m"), [0, 1]);
    assert_eq!(counts(true, "j --progress-timeout 30s"), [1, 0]);
}

#[test]
fn a_peer_that_nobody_asked_is_not_called_alive_at_its_busy_limit() {
    // With a pong timeout of its own, a command is sampled only as its progress timeout nears.
    let policy = Policy::builder().observe_only(true).pong_timeout(Duration::from_secs(10));
    let said = with(a_build_under(Mode::Delta, policy)).unwedge("replay j --busy-limit 1m").stdout;
    assert!(said.contains("no progress for 1m, alive or not (busy limit 1m)"), "{said}");
}

#[test]
fn json_gives_the_same_verdicts_in_both_modes() {
    let [delta, full] =
        [Mode::Delta, Mode::Full].map(|mode| with(a_build(mode, false)).events("j", "verdict"));
    assert_eq!(delta, full);
    let stuck = delta.last().unwrap();
    assert_eq!((&stuck["health"], &stuck["limit"]), (&"stuck".into(), &"progress_timeout".into()));
    assert_eq!(stuck["evidence"]["since_life_ms"], 123_343);
    assert_eq!(stuck["ts"], "2025-06-15T15:12:03.343Z");
}

#[test]
fn a_variable_that_is_set_for_run_does_not_change_a_replay() {
    let folder = with(a_build(Mode::Delta, false));
    let ran = Ran::of(folder.command("replay j").env("UNWEDGE_DEADLINE", "1s"));
    assert_eq!(ran.stdout, folder.unwedge("replay j").stdout);
}

#[test]
fn the_help_gives_no_default_for_a_limit_because_the_recorded_one_stays() {
    let help = Folder::new().unwedge("replay --help").stdout;
    let (before, limits) = help.split_once("with other limits").unwrap();
    assert!(before.contains("[default: delta]"), "{help}");
    assert!(limits.contains("--busy-limit") && !limits.contains("default"), "{help}");
}

#[test]
fn a_decision_that_this_release_would_not_make_gives_status_1() {
    let mut journal = a_build(Mode::Delta, false);
    let mut reader = Reader::new(Mode::Delta);
    reader.receive(&journal);
    let records = std::iter::from_fn(|| reader.poll_record().unwrap());
    let offsets: Vec<_> = records.map(|record| record.offset() as usize).collect();
    // With some of its samples left out, the build is stuck sooner.
    journal.drain(offsets[offsets.len() - 40]..offsets[offsets.len() - 20]);
    let ran = with(journal).unwedge("replay j");
    assert!(ran.status == 1 && ran.stdout.contains("MISMATCH"), "{}", ran.stdout);
}

#[test]
fn damage_is_an_error_with_its_offset_after_all_that_came_before() {
    let mut journal = a_build(Mode::Delta, false);
    *journal.last_mut().unwrap() ^= 1;
    let offset = journal.len() - 13;
    let ran = with(journal).unwedge("replay j");
    ran.is_refused(&format!("damaged at byte {offset}"));
    assert!(ran.stdout.contains("died of SIGTERM") && !ran.stdout.contains("Every decision"));
}

#[test]
fn what_cannot_be_answered_is_refused_and_not_answered_with_nothing() {
    let full = a_build(Mode::Full, false);
    let mixed = with([&full[..], &a_build(Mode::Delta, false)[17..]].concat());
    let ran = mixed.unwedge("replay j --journal-mode full");
    ran.is_refused("unwedge journal convert --to full");
    assert_eq!(ran.stdout, "");

    with(full).unwedge("replay j --deadline 1m").is_refused("holds no inputs");
    with(Vec::new()).unwedge("replay j").is_refused("holds no run");
    with(b"notes".to_vec()).unwedge("replay j").is_refused("not an unwedge journal");
    mixed.unwedge("replay missing").is_refused("missing: No such file");
    mixed.unwedge("replay j --busy-limit 0").is_refused("--busy-limit must be more than zero");
}
