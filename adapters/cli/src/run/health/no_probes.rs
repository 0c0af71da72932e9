//! What a slim build has in place of the probes and the server.

use unwedge_driver::health::Monitor;

use super::HealthArgs;
use crate::status::Failure;

pub struct Probes;

impl Probes {
    pub fn start(flags: &HealthArgs, _: &str, _: &Monitor) -> Result<Self, Failure> {
        match flags.probe_flag().or(flags.health_addr.as_ref().map(|_| "--health-addr")) {
            Some(flag) => {
                Err(Failure::ours(format!("{flag}: this build lacks the `probes` feature")))
            }
            None => Ok(Self),
        }
    }

    pub fn condition(&self) -> impl FnMut() -> bool + Send + 'static {
        || true
    }
}
