//! Model streams: framing, dialects, the watchdog and the probe.

mod attempts;
mod bad_input;
mod bedrock;
mod cloudflare;
mod cohere;
mod endings;
mod framing;
mod interactions;
mod loops;
mod probe_findings;
mod progress;
mod reading;
mod recordings;
