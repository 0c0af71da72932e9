//! Time saturates, never steps back, and is due at the very nanosecond.

use super::world::*;

#[test]
fn due_means_now_or_earlier() {
    let mut world = World::with(Policy::builder().service().deadline(secs(5.0)));
    let peer = world.add(PeerKind::command());
    assert_eq!(world.supervisor.poll_timeout(), Some(Time::ZERO + secs(5.0)));
    world.jump_to(4.999999999);
    world.wake();
    assert_eq!(world.looks(peer), NEVER);
    world.run_until(5.0);
    assert_eq!(world.steps(peer), [(5.0, Terminate)]);
}

#[test]
fn a_backward_step_is_clamped() {
    let mut world = World::with(round());
    let peer = world.add(PeerKind::command());
    world.run_until(20.0);
    world.wake();
    world.jump_to(3.0);
    world.tell(peer, Input::Output);
    world.run_until(100.0);
    assert_eq!(world.stuck(peer), Some((50.01, Limit::ProgressTimeout)));
}

#[test]
fn a_deadline_passes_even_at_the_last_instant() {
    let mut world = World::with(round().deadline(secs(5.0)));
    let peer = world.add(PeerKind::command());
    world.supervisor.handle_timeout(Time::MAX);
    world.supervisor.handle_timeout(Time::MAX);
    assert_eq!(world.supervisor.health(peer), Some(DeadlineExceeded));
}

#[test]
fn so_does_a_confirmation() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::notifying_command());
    world.supervisor.handle(Time::MAX, peer, Input::Trigger);
    world.supervisor.handle_timeout(Time::MAX);
    world.supervisor.handle_timeout(Time::MAX);
    assert_eq!(world.supervisor.health(peer), Some(Stuck));
}

#[test]
fn the_longest_limit_is_still_a_limit() {
    let longest = std::time::Duration::from_nanos(u64::MAX - 1);
    let mut world = World::with(round().progress_timeout(longest).deadline(longest));
    let peer = world.add(PeerKind::socket());
    world.tell_at(1.0, peer, Input::Ready);
    world.run_until(100.0);
    assert_eq!(world.pings(peer), [], "it was taken for a service");
}

#[test]
fn arithmetic_saturates() {
    let mut time = Time::from_nanos(7);
    time += secs(1.0);
    assert_eq!(time.as_nanos(), 1_000_000_007);
    assert_eq!(time + std::time::Duration::MAX, Time::MAX);
    assert_eq!(Time::ZERO.since(time), secs(0.0));
}

#[test]
fn a_frame_costs_no_wake_up() {
    let mut world = World::new();
    let peer = world.add_ready(PeerKind::worker());
    world.repeat(peer, Input::Progress, 0.5, 1000.0);
    assert_eq!(world.wakes, 9, "the timer is re-filed once in 110 s");
}

#[test]
fn peers_that_fall_due_together_keep_their_own_times() {
    let mut world = World::with(round());
    let peers: Vec<_> = (0..200).map(|_| world.add(PeerKind::command())).collect();
    for (quarter, peer) in (0..).zip(&peers) {
        world.tell_at(f64::from(quarter / 4) / 4.0, *peer, Input::Output);
    }
    world.run_until(60.0);
    for (quarter, peer) in (0..).zip(&peers) {
        let due = secs(f64::from(quarter / 4) / 4.0) + secs(30.01);
        assert_eq!(world.stuck(*peer), Some((seconds(due), Limit::ProgressTimeout)));
    }
}
