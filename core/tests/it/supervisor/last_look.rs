//! Before any conviction the adapter looks once more, and waits a moment.

use super::world::*;

#[test]
fn what_the_look_finds_saves_the_peer() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.leave_unread(peer, Input::Progress);
    world.run_until(70.0);
    assert_eq!(world.looks(peer)[..2], [30.0, 60.0]);
    assert_eq!(world.verdicts(peer)[2..], [(60.01, Stuck)]);
}

#[test]
fn so_does_what_arrives_during_the_confirmation() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.run_until(30.009999999);
    world.wake();
    world.tell(peer, Input::Pong(1));
    assert_eq!(world.verdicts(peer)[2..], [(30.009999999, Busy)]);
}

#[test]
fn an_ask_during_the_confirmation_does_not_cut_it_short() {
    // Three intervals of 3.334 s put a sample 2 ms after the look.
    let mut world = World::with(round().busy_limit(secs(33.332)).pong_timeout(secs(10.002)));
    let peer = world.add(PeerKind::command());
    world.use_each_second(peer, ONE_CORE);
    world.run_until(34.0);
    assert_eq!(world.looks(peer), [33.332]);
    assert_eq!(world.samples(peer)[3..], [30.0, 33.334]);
    assert_eq!(world.stuck(peer), Some((33.342, Limit::BusyLimit)));
}

#[test]
fn an_exit_that_the_look_finds_spares_the_next_signal() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell(peer, Input::Stop);
    world.leave_unread(peer, EXIT);
    world.run_until(10.0);
    assert_eq!(world.steps(peer), [(0.0, Terminate)]);
    assert_eq!(world.ended(peer), Some((5.0, Cause::Cancelled)));
}

#[test]
fn a_look_from_before_an_absence_is_taken_again() {
    for (back, looks) in [(30.05, &[30.0][..]), (30.050000001, &[30.0, 30.050000001])] {
        let mut world = World::with(round());
        let peer = world.add_ready(PeerKind::socket());
        world.run_until(30.0);
        world.jump_to(back);
        world.run_until(31.0);
        assert_eq!(world.looks(peer), looks);
    }
}

#[test]
fn but_only_twice() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::socket());
    world.run_until(30.0);
    for second in 31..=33 {
        world.jump_to(second.into());
        world.wake();
    }
    assert_eq!(world.looks(peer), [30.0, 31.0, 32.0]);
    assert_eq!(world.stuck(peer), Some((33.0, Limit::ProgressTimeout)));
}
