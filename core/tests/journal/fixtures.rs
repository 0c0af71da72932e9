//! Files of format version 1, which every release must open. Never write them again.

use std::time::Duration;

use unwedge_core::Cause::{Cancelled, Completed, ProtocolError, Stuck};
use unwedge_core::journal::{Fact, Mode, Options};
use unwedge_core::{
    Checkpoint, Command, Ending, Exit, Input, PeerKind, Policy, PolicyBuilder, Sample, Step,
    Supervisor,
};

use super::{Story, secs};
use crate::checkers::tape::{convert, play, restore};

const DELTA: &[u8] = include_bytes!("fixtures/v1-delta.journal");
const FULL: &[u8] = include_bytes!("fixtures/v1-full.journal");
const CHECKPOINT: &[u8] = include_bytes!("fixtures/v1.checkpoint");

/// Default settings, under the rules that the files were recorded with.
pub fn first_rules() -> PolicyBuilder {
    let mut entries = play(DELTA, Mode::Delta).unwrap().entries.into_iter();
    let first_peer = entries.find_map(|entry| match entry.fact {
        Fact::Peer { policy, .. } => Some(policy.to_builder()),
        _ => None,
    });
    first_peer.unwrap()
}

/// The run that the files hold. It has every input, command, setting and kind of peer.
fn tour(mode: Mode) -> Vec<u8> {
    let mut story = Story::new(Options::new().mode(mode).checkpoint_every(25));
    story.now += secs(7);
    story.tape.recorder.set_wall_clock(story.now, secs(1_750_000_000));
    let mut story = story.of_a_hang_under(&first_rules().build().unwrap());
    let policy = first_rules()
        .deadline(secs(900))
        .progress_timeout(secs(30))
        .pong_timeout(secs(9))
        .busy_limit(secs(100))
        .startup_timeout(secs(40))
        .wait_cap(None)
        .watchdog(secs(50))
        .consumer_timeout(secs(60))
        .dump_wait(secs(1))
        .cancel_grace(secs(2))
        .grace(secs(3))
        .kill_wait(secs(4))
        .first_step(Step::Cancel)
        .keep_leftovers(true)
        .build()
        .unwrap();
    let scripts: [(PeerKind, &[Input]); 6] = [
        (PeerKind::stream(), &[Input::Start, Input::Usage(3), Input::Life]),
        (PeerKind::streaming_command(), &[Input::Start, Input::End(Ending::Truncated)]),
        (PeerKind::socket(), &[Input::Ready, Input::Idle, Input::Work, Input::ProtocolError]),
        (PeerKind::worker(), &[Input::Ready, Input::Wait(secs(5)), Input::Stop, Input::Kill]),
        (PeerKind::command(), &[Input::Output, Input::Blocked, Input::Unblocked, Input::Pause]),
        (
            PeerKind::notifying_command(),
            &[
                Input::Reloading,
                Input::Ready,
                Input::Watchdog(secs(20)),
                Input::Heartbeat,
                Input::Stopping,
                Input::Extend(secs(8)),
                Input::Sample(Sample::new(secs(1), 2, 3)),
                Input::Resume,
                Input::Dumped,
                Input::Trigger,
                Input::Exited { exit: Exit::Code(-1), leftovers: true },
                Input::Gone,
            ],
        ),
    ];
    for (kind, inputs) in scripts {
        let peer = story.add(&policy, kind);
        for &input in inputs {
            story.tell(peer, input);
            story.run_for(Duration::from_millis(250));
        }
    }
    story.add(&first_rules().observe_only(true).build().unwrap(), PeerKind::worker());
    story.now += secs(60);
    story.run_for(secs(45));
    story.tape.recorder.drain(&mut story.tape.core, story.now, secs(20));
    story.tape.close()
}

#[test]
fn both_modes_open_to_their_outcomes_and_to_the_same_state() {
    let saved = Checkpoint::from_bytes(CHECKPOINT).unwrap();
    assert_eq!(Supervisor::restore(&saved, saved.time()).unwrap().len(), saved.peers().count());
    for (journal, mode) in [(DELTA, Mode::Delta), (FULL, Mode::Full)] {
        assert_eq!(restore(journal, mode).as_ref(), Ok(&saved));
        let entries = play(journal, mode).unwrap().entries;
        let causes = entries.iter().filter_map(|entry| match entry.fact {
            Fact::Command(Command::Outcome(outcome)) => Some(outcome.cause),
            _ => None,
        });
        let expected = [Stuck, Completed, Stuck, Cancelled, ProtocolError, Stuck];
        assert_eq!(causes.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn what_was_read_is_written_as_the_same_bytes() {
    assert_eq!(convert(DELTA, Mode::Delta).unwrap(), DELTA);
    assert_eq!(convert(FULL, Mode::Full).unwrap(), FULL);
    assert_eq!(Checkpoint::from_bytes(CHECKPOINT).unwrap().to_bytes(), CHECKPOINT);
}

/// If this fails and the others pass, the core now decides differently, and `unwedge replay` will
/// report a mismatch on journals that users already have.
#[test]
fn under_the_recorded_rules_this_release_makes_the_same_decisions() {
    for (journal, mode) in [(DELTA, Mode::Delta), (FULL, Mode::Full)] {
        let [then, now] = [journal, &tour(mode)].map(|it| play(it, mode).unwrap().entries);
        assert_eq!(then.iter().zip(&now).find(|(then, now)| then != now), None);
        assert_eq!(then.len(), now.len());
    }
}

#[test]
fn a_stop_after_a_drain_kills_only_under_the_first_rules_and_both_verify() {
    for (policy, kills) in [(first_rules(), true), (Policy::builder(), false)] {
        let mut story = Story::new(Options::new());
        story.mortal = false;
        let peer = story.add(&policy.build().unwrap(), PeerKind::command());
        story.tape.recorder.drain(&mut story.tape.core, story.now, secs(60));
        story.tell(peer, Input::Stop);
        let entries = play(&story.tape.close(), Mode::Delta).unwrap().entries;
        let has = |wanted: fn(&Fact) -> bool| entries.iter().any(|entry| wanted(&entry.fact));
        assert_eq!(has(|fact| *fact == Fact::Command(Command::Step(Step::Kill))), kills);
        assert!(!has(|fact| matches!(fact, Fact::Mismatch { .. } | Fact::StateMismatch)));
    }
}
