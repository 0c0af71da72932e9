//! Model streams: framing, dialects, the watchdog and the probe.

mod attempts;
mod bad_input;
mod endings;
mod framing;
mod probe_findings;
mod progress;
mod reading;
mod recordings;
