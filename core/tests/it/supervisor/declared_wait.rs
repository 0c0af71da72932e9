//! A peer may declare a wait, up to the cap in its policy.

use super::world::*;

fn waiting(policy: PolicyBuilder, span: f64) -> (World, PeerId) {
    let mut world = World::with(policy);
    let peer = world.add_ready(PeerKind::socket());
    world.tell_at(10.0, peer, Input::Wait(secs(span)));
    (world, peer)
}

#[test]
fn it_is_neither_asked_nor_blamed_until_the_wait_nears_its_end() {
    let (mut world, peer) = waiting(round(), 200.0);
    world.run_until(300.0);
    assert_eq!(world.verdicts(peer)[2..], [(30.0, Busy), (210.01, Stuck)]);
    assert_eq!(world.pings(peer), [(201.0, 1)]);
}

#[test]
fn a_short_wait_takes_nothing_away() {
    let (mut world, peer) = waiting(round(), 1.0);
    world.run_until(60.0);
    assert_eq!(world.verdicts(peer)[2..], [(30.01, Stuck)]);
}

#[test]
fn the_cap_is_the_busy_limit_unless_it_is_given() {
    let busy = round().busy_limit(secs(100.0));
    for (policy, due) in [(busy.clone(), 110.01), (busy.wait_cap(secs(500.0)), 510.01)] {
        let (mut world, peer) = waiting(policy, 1e9);
        world.run_until(600.0);
        assert_eq!(world.stuck(peer), Some((due, Limit::BusyLimit)));
    }
}

#[test]
fn with_no_cap_any_wait_is_honoured() {
    let (mut world, peer) = waiting(round().wait_cap(None), 1e12);
    world.run_until(5000.0);
    assert_eq!(world.supervisor.health(peer), Some(Busy));
}

#[test]
fn renewals_share_one_cap_until_the_next_progress() {
    let (mut world, peer) = waiting(round().busy_limit(secs(100.0)), 50.0);
    world.repeat(peer, Input::Wait(secs(50.0)), 20.0, 100.0);
    world.tell(peer, Input::Progress);
    world.repeat(peer, Input::Wait(secs(50.0)), 20.0, 300.0);
    assert_eq!(world.stuck(peer), Some((220.01, Limit::BusyLimit)));
}

#[test]
fn a_service_may_renew_for_ever() {
    let (mut world, peer) =
        waiting(round().service().pong_timeout(secs(20.0)).wait_cap(secs(40.0)), 1000.0);
    world.repeat(peer, Input::Wait(secs(1000.0)), 30.0, 310.0);
    world.run_until(400.0);
    assert_eq!(world.stuck(peer), Some((350.01, Limit::PongTimeout)));
}

#[test]
fn progress_ends_it_but_output_that_was_on_its_way_does_not() {
    for (input, due) in [(Input::Progress, 50.01), (Input::Output, 210.01)] {
        let (mut world, peer) = waiting(round(), 200.0);
        world.tell_at(20.0, peer, input);
        world.run_until(300.0);
        assert_eq!(world.stuck(peer), Some((due, Limit::ProgressTimeout)));
    }
}

#[test]
fn a_wait_replaces_the_last_but_an_extension_only_lengthens_it() {
    for (input, due) in [
        (Input::Wait(secs(0.0)), 109.01),
        (Input::Wait(secs(20.0)), 120.01),
        (Input::Extend(secs(20.0)), 210.01),
        (Input::Extend(secs(150.0)), 250.01),
    ] {
        let (mut world, peer) = waiting(round(), 200.0);
        world.tell_at(100.0, peer, input);
        world.run_until(300.0);
        assert_eq!(world.stuck(peer).unwrap().0, due, "{input:?}");
    }
}
