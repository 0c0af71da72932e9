//! A peer has ended when its whole tree has gone, and not its leader alone.

use super::world::*;

#[test]
fn what_a_clean_exit_leaves_behind_is_removed() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command().cancellable(true));
    world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
    world.tell(peer, Input::Exited { exit: Exit::Unknown, leftovers: false });
    world.tell_at(7.0, peer, Input::Gone);
    assert_eq!(world.steps(peer), [(1.25, Terminate), (6.25, Kill)]);
    assert_eq!(world.ended(peer), Some((7.0, Cause::Exited)));
    assert_eq!(world.outcome(peer).exit, Some(Exit::Code(0)));
}

#[test]
fn the_rest_of_a_pipeline_gets_a_moment_to_finish() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
    world.tell_at(1.2, peer, Input::Gone);
    assert_eq!((world.steps(peer), world.ended(peer)), (vec![], Some((1.2, Cause::Exited))));
}

#[test]
fn that_moment_is_no_longer_than_the_cancel_grace_or_the_deadline() {
    let limits = [Policy::builder().cancel_grace(secs(0.1)), Policy::builder().deadline(secs(1.1))];
    for policy in limits {
        let mut world = World::with(policy);
        let peer = world.add(PeerKind::command());
        world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
        world.tell_at(2.0, peer, Input::Gone);
        assert_eq!(world.steps(peer), [(1.1, Terminate)]);
        assert_eq!(world.ended(peer), Some((2.0, Cause::Exited)));
    }
}

#[test]
fn a_stop_request_ends_that_moment_and_no_pause_lengthens_it() {
    for (input, due) in [(Input::Stop, 1.1), (Input::Pause, 1.25)] {
        let mut world = World::new();
        let peer = world.add(PeerKind::command());
        world.tell(peer, Input::Pause);
        world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
        world.tell_at(1.1, peer, input);
        world.tell_at(2.0, peer, Input::Gone);
        assert_eq!(world.steps(peer), [(due, Terminate)]);
    }
}

#[test]
fn that_moment_stands_still_while_we_hold_the_leftovers_up() {
    let mut world = World::new();
    let peer = world.add(PeerKind::worker());
    world.tell_at(0.5, peer, RESULT);
    world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
    world.tell_at(1.1, peer, Input::Blocked);
    world.tell_at(60.0, peer, Input::Unblocked);
    world.tell_at(61.0, peer, Input::Gone);
    assert_eq!(world.steps(peer), [(60.15, Terminate)]);
}

#[test]
fn a_grandchild_keeps_its_grace_when_the_leader_dies_at_once() {
    for policy in [Policy::builder(), Policy::builder().keep_leftovers(true)] {
        let mut world = World::with(policy);
        let peer = world.add(PeerKind::command());
        world.tell(peer, Input::Stop);
        world.tell_at(0.1, peer, EXIT_WITH_LEFTOVERS);
        world.tell_at(6.0, peer, Input::Gone);
        assert_eq!(world.steps(peer), [(0.0, Terminate), (5.0, Kill)]);
        assert_eq!(world.ended(peer), Some((6.0, Cause::Cancelled)));
    }
}

#[test]
fn leftovers_can_be_kept() {
    let mut world = World::with(Policy::builder().keep_leftovers(true));
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
    assert_eq!(world.steps(peer), []);
    assert_eq!(world.ended(peer), Some((1.0, Cause::Exited)));
}

#[test]
fn news_of_an_empty_tree_may_overtake_the_exit() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, Input::Gone);
    world.tell_at(2.0, peer, EXIT_WITH_LEFTOVERS);
    assert_eq!((world.verdicts(peer), world.steps(peer)), (vec![(0.0, Healthy)], vec![]));
    assert_eq!(world.ended(peer), Some((2.0, Cause::Exited)));
}

#[test]
fn background_jobs_get_that_moment_and_no_step_unless_a_stop_comes_first() {
    let mut world = World::with(Policy::builder().keep_background_jobs(true));
    let [kept, stopped] = [(); 2].map(|()| world.add(PeerKind::command()));
    for peer in [kept, stopped] {
        world.tell_at(1.0, peer, EXIT_WITH_LEFTOVERS);
    }
    world.tell_at(1.1, stopped, Input::Stop);
    world.run_until(2.0);
    assert_eq!((world.steps(kept), world.ended(kept)), (vec![], Some((1.25, Cause::Exited))));
    assert_eq!((world.steps(stopped), world.ended(stopped)), (vec![(1.1, Terminate)], None));
}

#[test]
fn the_adapter_is_told_that_they_are_kept_only_until_the_ladder_begins() {
    for keep in [false, true] {
        let mut world = World::with(round().keep_leftovers(keep));
        let peer = world.add(PeerKind::command());
        let standing = |world: &World| {
            let it = &world.supervisor;
            (it.keeps_leftovers(peer), it.is_removing(peer), it.is_stop_requested(peer))
        };
        assert_eq!(standing(&world), (keep, false, false));
        world.run_until(31.0);
        assert_eq!(standing(&world), (false, true, false));
        world.tell(peer, Input::Stop);
        assert_eq!(standing(&world), (false, true, true));
    }
}
