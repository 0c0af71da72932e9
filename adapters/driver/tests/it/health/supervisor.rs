use std::thread;
use std::time::Duration;

use unwedge_driver::blocking::Supervisor;
use unwedge_driver::health::Monitor;

use super::{eventually, monitor_with_window};

fn names(monitor: &Monitor) -> Vec<String> {
    monitor.status().loops().iter().map(|each| each.name().into()).collect()
}

#[test]
fn a_loop_that_nobody_turns_is_not_alive_until_somebody_does() {
    let monitor = monitor_with_window(300);
    let (supervisor, run) = Supervisor::builder().monitor(&monitor).build_with_runner().unwrap();
    eventually(|| !monitor.status().standing().is_alive());

    let runner = thread::spawn(run);
    // Its first ticks lapse meanwhile, so only one made while idle can revive it.
    thread::sleep(Duration::from_millis(700));
    eventually(|| monitor.status().standing().is_ready());

    drop(supervisor.drain(Duration::from_secs(1)));
    assert!(monitor.status().standing().is_draining());
    drop(supervisor);
    runner.join().unwrap();
    assert!(names(&monitor).is_empty());
}

#[test]
fn each_supervisor_has_a_heartbeat_which_lapses_if_its_loop_is_lost() {
    let monitor = monitor_with_window(300);
    let _first = Supervisor::builder().monitor(&monitor).build().unwrap();
    let (_second, run) = Supervisor::builder().monitor(&monitor).build_with_runner().unwrap();
    drop(run);
    assert_eq!(names(&monitor), ["supervisor", "supervisor-2"]);
    eventually(|| monitor.status().loops()[1].is_wedged());
}
