//! The model probes, against a loopback server that answers as each provider does.

mod findings;
mod keys;
mod server;
