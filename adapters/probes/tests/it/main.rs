//! The probes and endpoints, against servers on loopback.

mod closures;
#[cfg(feature = "server")]
mod crowding;
mod endpoints;
#[cfg(feature = "model")]
mod model;
#[cfg(all(feature = "http", feature = "tcp", feature = "redis", feature = "postgres"))]
mod network;
#[cfg(all(feature = "postgres", feature = "redis", feature = "tcp", feature = "tls"))]
mod services;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(all(feature = "http", feature = "tcp", feature = "redis", feature = "postgres"))]
mod urls;

use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use unwedge_probes::{Probe, Readiness, ReadinessBuilder};

/// Far longer than anything that should succeed takes, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(30);

fn patient(probe: Probe) -> ReadinessBuilder {
    Readiness::builder().require("it", probe).probe_timeout(PATIENCE)
}

fn verdict(readiness: &Readiness) -> &'static str {
    block_on(readiness.check()).verdict("it").unwrap().as_str()
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        sleep(Duration::from_millis(20));
    }
}
