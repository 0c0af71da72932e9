//! Sockets, files, pipes and far ends are life, and are read only when a sample shows none.

use super::world::*;

fn with(change: impl FnOnce(&mut Inspection)) -> Inspection {
    let mut inspection = Inspection::default();
    change(&mut inspection);
    inspection
}

const SIGNS: [fn(f64) -> Inspection; 4] = [
    |at| with(|it| it.network = (at * 4100.0) as u64),
    |at| with(|it| it.appended = at as u64),
    |at| with(|it| it.piped = at as u64),
    |at| with(|it| it.delegated.cpu = secs(at * 0.011)),
];

fn stuck(policy: PolicyBuilder, kind: PeerKind, found: fn(f64) -> Inspection) -> (f64, Limit) {
    let mut world = World::with(policy);
    let peer = world.add_ready(kind);
    world.find_on_inspection(peer, found);
    world.run_until(2000.0);
    world.stuck(peer).unwrap()
}

#[test]
fn each_sign_is_life_until_the_busy_limit() {
    let short = Policy::builder().progress_timeout(secs(6.0));
    for policy in [Policy::builder(), round(), short] {
        for kind in [PeerKind::command(), PeerKind::worker()] {
            for sign in SIGNS {
                let mut world = World::with(policy.clone().busy_limit(secs(300.0)));
                let peer = world.add_ready(kind);
                world.find_on_inspection(peer, sign);
                world.run_until(400.0);
                assert_eq!(world.stuck(peer), Some((300.01, Limit::BusyLimit)), "{policy:?}");
            }
        }
    }
}

#[test]
fn traffic_and_far_ends_under_their_thresholds_are_not() {
    let noise = |at: f64| {
        with(|it| (it.network, it.delegated.cpu) = ((at * 4000.0) as u64, secs(at * 0.009)))
    };
    assert_eq!(stuck(Policy::builder(), PeerKind::command(), noise).0, 120.01);
}

#[test]
fn a_few_bytes_between_two_close_inspections_are_not() {
    let stuck_at = |network| {
        let mut world = World::new();
        let peer = world.add(PeerKind::command());
        world.tell_at(119.0, peer, Input::Inspection(Inspection::default()));
        world.tell_at(119.01, peer, Input::Inspection(with(|it| it.network = network)));
        world.run_until(200.0);
        world.stuck(peer).unwrap().0
    };
    // Over those 10 ms alone, this would be twice the threshold.
    assert_eq!(stuck_at(82), 120.01);
    assert!(stuck_at(64 * 1024) > 129.0);
}

#[test]
fn what_was_done_before_the_first_inspection_is_not() {
    let old = |_| with(|it| (it.network, it.appended, it.piped) = (1 << 30, 5, 5));
    assert_eq!(stuck(Policy::builder(), PeerKind::command(), old).0, 120.01);
}

#[test]
fn one_byte_in_each_progress_timeout_is_enough_for_a_file() {
    let slow = |at: f64| with(|it| it.appended = (at / 115.0) as u64);
    assert_eq!(stuck(Policy::builder(), PeerKind::command(), slow).1, Limit::BusyLimit);
}

#[test]
fn an_upload_that_moves_in_bursts_is_judged_over_the_whole_window() {
    let bursts = |at: f64| with(|it| it.network = (at / 26.0) as u64 * 26 * 8192);
    assert_eq!(stuck(Policy::builder(), PeerKind::command(), bursts).1, Limit::BusyLimit);
}

#[test]
fn a_tree_that_computes_is_never_inspected() {
    let mut world = World::new();
    let peer = world.add(PeerKind::command());
    world.use_each_second(peer, ONE_CORE);
    world.run_until(600.0);
    assert_eq!(world.inspections(peer), NEVER);
}

#[test]
fn a_lifeless_tree_is_inspected_seldom_and_once_more_before_its_conviction() {
    let mut world = World::with(Policy::builder().observe_only(true));
    let peer = world.add(PeerKind::command());
    world.run_until(1200.0);
    let inspections = world.inspections(peer);
    assert!(inspections.iter().any(|at| (119.5..=120.0).contains(at)), "{inspections:?}");
    assert!(inspections.len() <= 1200 / 15 + 4, "{inspections:?}");
}

#[test]
fn inspections_come_each_eighth_of_the_timeout_and_after_the_last_two_samples() {
    let times = |policy| {
        let mut world = World::with(policy);
        let peer = world.add(PeerKind::command());
        world.run_until(200.0);
        world.inspections(peer).iter().map(|at| (at * 10.0).round() / 10.0).collect::<Vec<_>>()
    };
    assert_eq!(times(Policy::builder()), [10.8, 25.8, 40.8, 55.8, 70.8, 85.8, 100.8, 116.7, 120.0]);
    assert_eq!(times(Policy::builder().progress_timeout(secs(6.0))), [2.5, 4.5, 6.0]);
}

#[test]
fn a_burst_is_measured_from_the_latest_inspection_and_not_from_the_first() {
    // Over the whole quiet spell, this would be far under the threshold.
    let burst = |at: f64| with(|it| it.network = if at > 115.0 { 64 * 1024 } else { 0 });
    assert!(stuck(Policy::builder(), PeerKind::command(), burst).0 > 125.0);
}
