//! While the caller has paused a peer, its silence does not count.

use super::world::*;

#[test]
fn its_clock_goes_on_from_where_it_stood() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::worker());
    world.tell_at(10.0, peer, Input::Pause);
    world.tell_at(50.0, peer, Input::Pause);
    world.tell_at(110.0, peer, Input::Resume);
    world.run_until(200.0);
    assert_eq!(world.pings(peer), [(121.0, 1)]);
    assert_eq!(world.stuck(peer), Some((130.01, Limit::ProgressTimeout)));

    let evidence = world.last_verdict(peer).evidence;
    assert_eq!(seconds(evidence.elapsed), 130.01);
    assert_eq!(seconds(evidence.discounted), 100.0);
    assert_eq!(seconds(evidence.since_progress), 30.01);
}

#[test]
fn a_late_heartbeat_does_not_end_it() {
    for late in [Input::Heartbeat, Input::Progress, Input::Pong(1), Input::Unblocked] {
        let mut world = World::with(round().watchdog(secs(25.0)));
        let kinds = [PeerKind::worker(), PeerKind::notifying_command()];
        let peers = kinds.map(|kind| world.add_ready(kind));
        peers.into_iter().for_each(|peer| world.tell_at(22.0, peer, Input::Pause));
        peers.into_iter().for_each(|peer| world.tell_at(23.0, peer, late));
        world.run_until(1000.0);
        for peer in peers {
            assert_eq!(world.verdicts(peer)[2..], [], "{late:?}");
            assert_eq!((world.samples(peer), world.looks(peer)), (vec![], vec![]));
        }
    }
}

#[test]
fn progress_after_it_is_stamped_on_the_peers_own_clock() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.tell_at(1.0, peer, Input::Pause);
    world.tell_at(101.0, peer, Input::Resume);
    world.tell_at(105.0, peer, Input::Output);
    world.run_until(200.0);
    assert_eq!(world.stuck(peer), Some((135.01, Limit::ProgressTimeout)));
}

#[test]
fn it_holds_the_time_to_go_after_a_result_but_not_the_ladder() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.tell(peer, RESULT);
    world.tell_at(1.0, peer, Input::Pause);
    world.tell_at(101.0, peer, Input::Resume);
    world.tell_at(106.0, peer, Input::Pause);
    world.run_until(111.0);
    assert_eq!(world.steps(peer), [(105.01, Terminate), (110.01, Kill)]);
}
