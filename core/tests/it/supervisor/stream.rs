//! A response stream cannot be asked, so its own pace is all that we have.

use super::world::*;

fn started(policy: PolicyBuilder) -> (World, PeerId) {
    let mut world = World::with(policy);
    let peer = world.add(PeerKind::stream());
    world.tell(peer, Input::Start);
    (world, peer)
}

#[test]
fn a_silent_stream_stalls_after_five_minutes_and_the_probe_delays_nothing() {
    let (mut world, peer) = started(Policy::builder());
    world.run_until(301.0);
    assert_eq!(world.stuck(peer), Some((300.01, Limit::ProgressTimeout)));
    assert_eq!((world.probes(peer), world.steps(peer)), (vec![300.01], vec![(300.01, Terminate)]));
    assert_eq!((world.pings(peer), world.samples(peer)), (vec![], vec![]));
}

#[test]
fn a_keep_alive_lasts_for_the_progress_timeout() {
    let (mut world, peer) = started(round());
    world.tell_at(15.0, peer, Input::Life);
    world.run_until(100.0);
    assert_eq!(world.verdicts(peer)[2..], [(30.0, Busy), (45.01, Stuck)]);
    assert_eq!(world.stuck(peer), Some((45.01, Limit::ProgressTimeout)));
}

#[test]
fn keep_alives_alone_end_at_the_busy_limit() {
    let (mut world, peer) = started(Policy::builder());
    world.repeat(peer, Input::Life, 15.0, 1801.0);
    assert_eq!(world.stuck(peer), Some((1800.01, Limit::BusyLimit)));
}

#[test]
fn a_stream_that_thinks_for_long_ends_at_its_terminal_event() {
    let (mut world, peer) = started(Policy::builder());
    world.repeat(peer, Input::Life, 15.0, 900.0);
    world.tell(peer, RESULT);
    assert_eq!((world.ended(peer), world.steps(peer)), (Some((900.0, Cause::Completed)), vec![]));
}

#[test]
fn a_usage_count_is_progress_only_when_it_changes() {
    let (mut world, peer) = started(round().busy_limit(secs(100.0)));
    world.repeat(peer, Input::Usage(7), 10.0, 200.0);
    assert_eq!(world.verdicts(peer)[2..], [(40.0, Busy), (110.01, Stuck)]);
}

#[test]
fn a_repeated_start_is_dropped() {
    let (mut world, peer) = started(round());
    world.repeat(peer, Input::Start, 7.0, 100.0);
    assert_eq!(world.verdicts(peer), [(0.0, Starting), (0.0, Healthy), (30.01, Stuck)]);
}

#[test]
fn a_stream_that_delivers_without_a_start_event_is_not_killed_as_starting() {
    for input in [Input::Progress, Input::Usage(1)] {
        let mut world = World::with(round());
        let peer = world.add(PeerKind::stream());
        world.repeat(peer, input, 20.0, 40.0);
        assert_eq!(world.verdicts(peer), [(0.0, Starting), (20.0, Healthy)]);
    }
}

#[test]
fn a_streaming_command_that_closes_its_stdout_is_not_dead() {
    let mut world = World::with(round());
    let peer = world.add_ready(PeerKind::streaming_command());
    world.tell_at(1.0, peer, Input::Eof);
    world.tell_at(20.0, peer, EXIT);
    assert_eq!((world.verdicts(peer).len(), world.steps(peer)), (2, vec![]));
    assert_eq!(world.ended(peer), Some((20.0, Cause::Exited)));
}

#[test]
fn a_streaming_command_is_judged_by_its_stream_alone() {
    let mut world = World::with(round());
    let [stalled, lingering] = [(); 2].map(|()| world.add_ready(PeerKind::streaming_command()));
    world.use_each_second(stalled, ONE_CORE);
    world.tell_at(1.0, lingering, RESULT);
    world.run_until(31.0);
    assert_eq!(world.probes(stalled), [30.01]);
    assert_eq!(world.steps(lingering)[0], (6.01, Terminate));
}
