//! Readiness probes, model probes and health endpoints, on any runtime or none.

#![forbid(unsafe_code)]
#![allow(dead_code)]

mod background;
#[cfg(feature = "http")]
mod client;
#[cfg(feature = "http")]
mod transport;
