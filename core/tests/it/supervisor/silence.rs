//! A peer with neither progress nor life is Stuck, at the later of its two limits.

use super::world::*;

#[test]
fn a_silent_command_is_stuck_after_two_minutes_and_removed() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell_at(121.0, peer, Input::Exited { exit: Exit::Signal(15), leftovers: false });
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (120.01, Stuck)]);
    assert_eq!(world.steps(peer), [(120.01, Terminate)]);
    assert_eq!(world.probes(peer), NEVER);
    assert_eq!(world.ended(peer), Some((121.0, Cause::Stuck)));

    let outcome = world.outcome(peer);
    assert_eq!(outcome.verdict, world.last_verdict(peer));
    assert_eq!(outcome.verdict.limit, Some(Limit::ProgressTimeout));
    assert_eq!((outcome.exit, outcome.last_step), (Some(Exit::Signal(15)), Some(Terminate)));
    assert_eq!((outcome.ending, outcome.output_lost), (None, false));
}

#[test]
fn steady_progress_is_never_questioned() {
    for input in [Input::Progress, Input::Output] {
        let mut world = World::with(round());
        let peer = world.add_ready(PeerKind::worker());
        world.repeat(peer, input, 20.0, 600.0);
        assert_eq!(world.verdicts(peer), [(0.0, Starting), (0.0, Healthy)]);
        assert_eq!((world.pings(peer), world.samples(peer)), (vec![], vec![]));
    }
}

#[test]
fn silence_is_counted_from_the_last_progress() {
    let mut world = World::with(round());
    world.run_until(1000.0);
    let peer = world.add(PeerKind::command());
    world.tell_at(1007.0, peer, Input::Output);
    world.run_until(1100.0);
    assert_eq!(world.stuck(peer), Some((1037.01, Limit::ProgressTimeout)));
    assert_eq!(seconds(world.last_verdict(peer).evidence.elapsed), 37.01);
}

#[test]
fn recent_life_moves_the_verdict_to_the_pong_timeout() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.tell_at(2.0, peer, Input::Progress);
    world.tell_at(28.0, peer, Input::Life);
    world.run_until(60.0);
    assert_eq!(world.verdicts(peer)[2..], [(32.0, Busy), (37.01, Stuck)]);

    let verdict = world.last_verdict(peer);
    assert_eq!(verdict.limit, Some(Limit::PongTimeout));
    assert_eq!(seconds(verdict.evidence.elapsed), 37.01);
    assert_eq!(seconds(verdict.evidence.since_progress), 35.01);
    assert_eq!(seconds(verdict.evidence.since_life), 9.01);
    assert_eq!(seconds(verdict.evidence.discounted), 0.0);
}

#[test]
fn life_that_has_just_lapsed_does_not_make_a_peer_busy() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.tell_at(21.0, peer, Input::Life);
    world.run_until(60.0);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy), (30.01, Stuck)]);
    assert_eq!(world.stuck(peer), Some((30.01, Limit::ProgressTimeout)));
}

#[test]
fn a_two_second_timeout_convicts_every_kind_in_two_seconds() {
    let mut world = World::with(Policy::builder().progress_timeout(secs(2.0)));
    let kinds = [PeerKind::command(), PeerKind::worker(), PeerKind::socket(), PeerKind::stream()];
    let peers = kinds.map(|kind| world.add_ready(kind));
    world.run_until(3.0);
    assert_eq!(peers.map(|peer| world.stuck(peer)), [Some((2.01, Limit::ProgressTimeout)); 4]);
}

#[test]
fn a_command_that_closes_its_stdout_is_not_dead() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, Input::Eof);
    world.tell_at(100.0, peer, EXIT);
    assert_eq!(world.verdicts(peer), [(0.0, Healthy)]);
    assert_eq!(world.steps(peer), []);
    assert_eq!(world.ended(peer), Some((100.0, Cause::Exited)));
}
