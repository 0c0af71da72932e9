//! What each input means for a JSON-RPC server. `rpc` tests such a server together with its proxy.

use super::world::*;

/// Its time since progress and since life, if it is in this `standing` from 1 s and gives `input`
/// at 3 s.
fn evidence_after(standing: Input, input: Input) -> (f64, f64) {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::rpc_server());
    world.tell_at(1.0, peer, Input::AnswerOwed(secs(0.0)));
    world.tell(peer, standing);
    world.tell_at(3.0, peer, input);
    let evidence = world.supervisor.verdict(peer).unwrap().evidence;
    (seconds(evidence.since_progress), seconds(evidence.since_life))
}

#[test]
fn progress_counts_only_while_an_answer_is_owed_and_not_overdue() {
    assert_eq!(evidence_after(Input::AnswerOwed(secs(0.0)), Input::Progress), (0.0, 0.0));
    for standing in [Input::Idle, Input::AnswerOverdue(secs(0.0))] {
        assert_eq!(evidence_after(standing, Input::Progress), (2.0, 0.0), "{standing:?}");
    }
}

#[test]
fn other_output_is_only_life() {
    for input in [Input::Output, Input::Start, Input::Usage(1)] {
        assert_eq!(evidence_after(Input::AnswerOwed(secs(0.0)), input), (2.0, 0.0), "{input:?}");
    }
}

#[test]
fn its_requests_alone_say_what_it_owes() {
    for input in [Input::Work, Input::Reloading, Input::Stopping] {
        let mut world = World::with(round());
        let peer = world.add_ready(PeerKind::rpc_server());
        world.tell(peer, Input::Idle);
        world.tell_at(1.0, peer, input);
        world.run_until(100.0);
        assert_eq!(world.verdicts(peer).last(), Some(&(0.0, Idle)), "{input:?}");
    }
}

#[test]
fn our_absence_does_not_count_against_one_whose_answer_is_overdue() {
    let mut world = World::with(round().pong_timeout(secs(0.9)));
    let peer = world.add_ready(PeerKind::rpc_server());
    world.tell(peer, Input::AnswerOverdue(secs(0.0)));
    world.jump_to(1000.0);
    world.run_until(1020.0);
    assert!(world.stuck(peer).is_some());
    assert!(world.last_verdict(peer).evidence.discounted > secs(999.7));
}
