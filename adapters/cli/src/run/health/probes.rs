//! `--require`, `--optional` and `--health-addr`.

use unwedge_driver::health::Monitor;
use unwedge_probes::{Endpoints, Probe, Readiness, Server};

use super::{HealthArgs, say};
use crate::status::Failure;

pub struct Probes {
    readiness: Option<Readiness>,
    _server: Option<Server>,
}

impl Probes {
    pub fn start(flags: &HealthArgs, service: &str, monitor: &Monitor) -> Result<Self, Failure> {
        let readiness = flags.probe_flag().map(|_| readiness(flags)).transpose()?;
        let server = flags.health_addr.as_ref().map(|address| {
            let mut endpoints = Endpoints::new(service, monitor);
            if let Some(readiness) = &readiness {
                endpoints = endpoints.with_readiness(readiness.clone());
            }
            let any_host =
                if address.starts_with(':') && !address.starts_with("::") { "0.0.0.0" } else { "" };
            Server::bind(format!("{any_host}{address}"), endpoints).map_err(|error| {
                Failure::ours(format!("cannot listen on --health-addr {address}: {error}"))
            })
        });
        Ok(Self { _server: server.transpose()?, readiness })
    }

    /// Whether the gating probes pass, for the health file.
    pub fn condition(&self) -> impl FnMut() -> bool + Send + 'static {
        let readiness = self.readiness.clone();
        move || readiness.as_ref().is_none_or(Readiness::refresh)
    }
}

fn readiness(flags: &HealthArgs) -> Result<Readiness, Failure> {
    let mut builder = Readiness::builder().on_change(|change| say(change));
    for value in &flags.require {
        let (name, probe) = named_probe("--require", value)?;
        builder = builder.require(name, probe);
    }
    for value in &flags.optional {
        let (name, probe) = named_probe("--optional", value)?;
        builder = builder.optional(name, probe);
    }
    builder.build().map_err(|error| Failure::ours(format!("--require and --optional: {error}")))
}

fn named_probe<'a>(flag: &str, value: &'a str) -> Result<(&'a str, Probe), Failure> {
    // Names are published. Were any text one, a bare URL with an `=` would give away its password.
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let Some((name, url)) = value.split_once('=').filter(|(name, _)| is_name(name)) else {
        let form = "NAME=URL, with a name of letters, digits, `_`, `-` and `.`";
        return Err(Failure::ours(format!("{flag} takes {form}")));
    };
    let probe =
        Probe::from_url(url).map_err(|why| Failure::ours(format!("{flag} {name}: {why}")))?;
    Ok((name, probe))
}
