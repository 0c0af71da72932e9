//! Answering an orchestrator over HTTP.

#[cfg(feature = "server")]
mod connections;
mod endpoints;
#[cfg(feature = "server")]
mod server;

pub use endpoints::Endpoints;
#[cfg(feature = "server")]
pub use server::Server;
