//! An id names one peer for ever, and a stale one is harmless.

use super::world::*;

#[test]
fn a_stale_id_does_not_reach_the_next_peer_in_its_place() {
    let mut world = World::new();
    let (_, old) = (world.add(PeerKind::command()), world.add(PeerKind::command()));
    world.tell(old, EXIT);
    assert_eq!(world.supervisor.len(), 1);
    let new = world.add(PeerKind::command());
    assert_eq!((old.index(), new.index()), (1, 1));
    assert_eq!((old.to_string(), new.to_string()), ("1.0".into(), "1.1".into()));

    for input in [Input::Kill, EXIT] {
        world.tell(old, input);
    }
    assert_eq!(world.ended(old), Some((0.0, Cause::Exited)));
    assert_eq!((world.supervisor.health(old), world.supervisor.health(new)), (None, Some(Healthy)));
    assert_eq!(world.steps(new), []);
    assert_eq!((world.supervisor.len(), world.supervisor.is_empty()), (2, false));
    assert_eq!(format!("{:?}", world.supervisor), "Supervisor { peers: 2, draining: false, .. }");
}

#[test]
fn progress_under_a_stale_id_does_not_excuse_the_next_peer() {
    let stuck_at = |stale_progress: bool| {
        let mut world = World::new();
        let old = world.add(PeerKind::command());
        world.tell(old, EXIT);
        let new = world.add(PeerKind::command());
        if stale_progress {
            world.repeat(old, Input::Progress, 1.0, 100.0);
        }
        world.run_until(200.0);
        world.stuck(new).unwrap()
    };
    assert_eq!(stuck_at(true), stuck_at(false));
}

#[test]
fn the_timer_of_an_earlier_peer_does_not_pass_to_the_next() {
    let mut world = World::with(round().deadline(secs(5.0)));
    let old = world.add(PeerKind::command());
    world.tell(old, EXIT);
    world.use_policy(Policy::builder().service());
    world.add(PeerKind::command());
    assert_eq!(world.supervisor.poll_timeout(), None);
}

#[test]
fn an_id_from_another_supervisor_is_ignored() {
    let stranger = World::new().add(PeerKind::command());
    let mut world = World::new();
    world.tell(stranger, Input::Kill);
    assert_eq!(world.supervisor.health(stranger), None);
}
