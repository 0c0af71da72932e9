mod check;
mod file;
mod heartbeat;
mod supervisor;

use std::thread::sleep;
use std::time::{Duration, Instant};

use unwedge_driver::health::{Liveness, Monitor};

fn monitor_with_window(millis: u64) -> Monitor {
    Monitor::new(Liveness::new(Duration::from_millis(millis)).unwrap())
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 30, "it never came about");
        sleep(Duration::from_millis(10));
    }
}
