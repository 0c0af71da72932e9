//! Readiness probes, model probes and health endpoints, on any runtime or none.
//!
//! A [`Monitor`] says whether the process's loops are turning, and [`Readiness`] whether its
//! dependencies answer. [`Endpoints`] serves both to an orchestrator.
//!
//! ```
//! use unwedge_probes::{Endpoints, Monitor, Probe, Readiness};
//!
//! let monitor = Monitor::default();
//! let readiness = Readiness::builder()
//!     .require("pool", Probe::from_fn(async || Ok::<_, String>(())))
//!     .optional("cache", Probe::from_fn(async || Err::<(), _>("connection refused")))
//!     .build()?;
//!
//! let report = futures_lite::future::block_on(readiness.check());
//! assert!(report.is_ready());
//! assert_eq!(report.verdict("cache").unwrap().as_str(), "unreachable");
//!
//! // A `tower::Service`: mount it in your framework, or give it to `Server::bind`.
//! let endpoints = Endpoints::new("billing", &monitor).with_readiness(readiness);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! None is on by default. `http`, `postgres`, `redis`, `sqlite` and `tcp` each add a scheme to
//! [`Probe::from_url`], `tls` lets them use TLS, and `server` adds the stand-alone server.
//! `model` adds `ModelProbe`, which asks a provider about the model of a stalled stream.

#![forbid(unsafe_code)]

mod background;
#[cfg(feature = "http")]
mod client;
#[cfg(feature = "model")]
mod model;
mod probe;
mod readiness;
mod serve;
#[cfg(any(feature = "http", feature = "postgres", feature = "redis", feature = "tcp"))]
mod transport;

#[cfg(feature = "model")]
pub use model::{ModelProbe, ModelProbeError};
pub use probe::{Probe, UrlError};
pub use readiness::{BuildError, Change, Readiness, ReadinessBuilder, Report};
pub use serve::Endpoints;
#[cfg(feature = "server")]
pub use serve::Server;
pub use unwedge_core::health::{ProbeVerdict, SettingError};
pub use unwedge_driver::health::Monitor;
