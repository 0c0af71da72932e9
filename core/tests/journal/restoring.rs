//! The time that a supervisor was down counts toward deadlines, and toward nothing else.

use unwedge_core::journal::{Mode, Options};
use unwedge_core::{
    Checkpoint, CheckpointError, Command, Health, PeerKind, Policy, Supervisor, Time,
};

use super::{Story, secs, verdicts};
use crate::checkers::reading::seal_checkpoint;
use crate::checkers::tape::{Tape, play};

/// The verdicts of a silent command whose supervisor is down from 100 s to 1,100 s.
fn after_downtime(policy: &Policy) -> Vec<(u64, Health)> {
    let mut story = Story::new(Options::new());
    let peer = story.add(policy, PeerKind::command());
    story.run_for(secs(100));
    story.tell(peer, unwedge_core::Input::Work);
    let saved = story.tape.core.checkpoint();

    story.now += secs(1000);
    let core = Supervisor::restore(&saved, story.now).unwrap();
    story.tape = Tape { core, ..Tape::new(Options::new()) };
    story.run_for(secs(100));
    verdicts(&play(&story.tape.close(), Mode::Delta).unwrap().entries)
}

#[test]
fn downtime_is_not_silence() {
    assert_eq!(after_downtime(&Policy::default()), [(1120, Health::Stuck)]);
}

#[test]
fn downtime_counts_toward_a_deadline() {
    let policy = Policy::builder().deadline(secs(500)).build().unwrap();
    assert_eq!(after_downtime(&policy), [(1100, Health::DeadlineExceeded)]);
}

#[test]
fn commands_that_were_not_polled_survive() {
    let mut core = Supervisor::new();
    let peer = core.add(Time::ZERO, &Policy::default(), PeerKind::worker()).unwrap();
    let saved = Checkpoint::from_bytes(&core.checkpoint().to_bytes()).unwrap();
    let command = Supervisor::restore(&saved, Time::ZERO).unwrap().poll_command();
    assert!(matches!(command, Some((id, Command::Verdict(_))) if id == peer));
}

#[test]
fn a_clock_with_a_new_epoch_is_refused() {
    let mut core = Supervisor::new();
    core.handle_timeout(Time::ZERO + secs(9));
    let refusal = Supervisor::restore(&core.checkpoint(), Time::ZERO).unwrap_err();
    assert_eq!(refusal, CheckpointError::Early(secs(9)));
}

#[test]
fn a_checkpoint_that_is_cut_or_changed_is_refused() {
    let bytes = Story::new(Options::new()).of_a_hang().tape.core.checkpoint().to_bytes();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        assert!(Checkpoint::from_bytes(&changed).is_err());
        assert!(Checkpoint::from_bytes(&bytes[..at]).is_err());
    }
    assert_eq!(Checkpoint::from_bytes(&seal_checkpoint(b"\x02")), Err(CheckpointError::Version(2)));
}

#[test]
fn a_state_that_no_supervisor_could_be_in_is_refused() {
    let states: [(&[u8], _); 3] = [
        (b"\x01\x02\x05\0\0", "more time is unobserved than has passed"),
        (b"\x01\x05\x01\0\0\0", "a slot is missing, or is used twice"),
        (b"\x01\x04\x01\0\x05\x02\0\0\0\0", "a slot is missing, or is used twice"),
    ];
    for (body, reason) in states {
        let refusal = Checkpoint::from_bytes(&seal_checkpoint(body));
        assert_eq!(refusal, Err(CheckpointError::Damaged(reason)));
    }
}
