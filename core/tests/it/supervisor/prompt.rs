//! A child that waits for input at its terminal.

use unwedge_core::life::PromptDetector;

use super::world::*;

fn prompted(policy: PolicyBuilder) -> (World, PeerId) {
    let mut world = World::with(policy);
    let peer = world.add(PeerKind::command());
    world.tell_at(4.0, peer, Input::Prompt(true));
    world.run_until(1000.0);
    (world, peer)
}

#[test]
fn by_default_it_is_silence_like_any_other() {
    let (world, peer) = prompted(round());
    assert_eq!(world.stuck(peer), Some((30.01, Limit::ProgressTimeout)));
}

#[test]
fn the_prompt_timeout_may_be_shorter_or_longer_than_the_progress_timeout() {
    for (limit, at) in [(2.0, 6.01), (500.0, 504.01)] {
        let (world, peer) = prompted(round().prompt_timeout(secs(limit)));
        assert_eq!(world.stuck(peer), Some((at, Limit::PromptTimeout)));
    }
}

#[test]
fn our_absence_does_not_use_up_a_short_prompt_timeout() {
    let mut world = World::with(round().prompt_timeout(secs(0.9)));
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::Prompt(true));
    world.jump_to(1000.0);
    world.run_until(1010.0);
    let (at, limit) = world.stuck(peer).unwrap();
    assert!(at > 1000.6 && limit == Limit::PromptTimeout, "{at}");
}

#[test]
fn with_no_limit_the_wait_is_left_out_of_its_silence() {
    let (mut world, peer) = prompted(round().prompt_timeout(None));
    world.tell(peer, Input::Prompt(false));
    world.run_until(1100.0);
    assert_eq!(world.verdicts(peer)[1..], [(4.0, Idle), (1000.0, Healthy), (1026.01, Stuck)]);
}

#[test]
fn a_peer_that_is_asked_for_nothing_may_sit_at_its_prompt() {
    let (mut world, peer) = prompted(round().on_demand(true).prompt_timeout(secs(2.0)));
    world.tell(peer, Input::WorkOwed(None));
    world.run_until(1010.0);
    assert_eq!(world.stuck(peer), Some((1002.01, Limit::PromptTimeout)));
}

#[test]
fn a_tree_that_reads_its_terminal_waits_only_once_it_stops_working() {
    let mut detector = PromptDetector::new(Time::ZERO);
    let mut look = |cpu: f64| {
        detector.handle_look(detector.next_look(), Some(Sample::new(secs(cpu), 0, 0)));
        detector.is_waiting()
    };
    assert_eq!(
        [0.0, 0.05, 0.1, 0.1, 0.1, 0.2].map(&mut look),
        [false, false, false, true, true, false]
    );
}
