use std::future::pending;
use std::time::{Duration, Instant};

use unwedge_driver::blocking::block_on;
use unwedge_driver::health::{Liveness, Monitor, SettingError};

use super::{eventually, monitor_with_window};

#[test]
fn a_dropped_heartbeat_lapses_and_a_retired_one_does_not() {
    let monitor = monitor_with_window(50);
    monitor.register("finished").unwrap().retire();
    drop(monitor.register("panicked").unwrap());
    eventually(|| !monitor.status().standing().is_alive());
    let status = monitor.status();
    let loops: Vec<_> = (status.loops().iter().map(|l| (l.name(), l.is_wedged()))).collect();
    assert_eq!(loops, [("panicked", true)]);

    monitor.register("panicked").unwrap().retire();
    assert!(monitor.status().standing().is_alive());
}

#[test]
fn a_name_that_is_held_is_refused() {
    let monitor = Monitor::default();
    let _held = monitor.register("consumer").unwrap();
    let refusal = monitor.register("consumer").unwrap_err();
    assert_eq!(refusal, SettingError::RepeatedName("consumer".into()));
}

#[test]
fn draining_is_for_good() {
    let monitor = Monitor::default();
    monitor.drain();
    monitor.set_serving(true);
    assert!(monitor.status().standing().is_draining());
}

#[test]
fn a_call_that_hangs_is_cut_off_and_the_heartbeat_ticks() {
    let bound = Duration::from_millis(200);
    let monitor = Monitor::new(Liveness::default().with_call_bound(bound).unwrap());
    let heartbeat = monitor.register("lease").unwrap();
    assert_eq!(block_on(heartbeat.bounded(async { 7 })), Ok(7));

    let start = Instant::now();
    let error = block_on(heartbeat.bounded(pending::<()>())).unwrap_err();
    assert_eq!(error.to_string(), "the call did not finish within 200ms");
    let age = monitor.status().loops()[0].age();
    assert!(age + bound <= start.elapsed() + Duration::from_millis(1));
}
