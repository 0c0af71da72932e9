//! Liveness for orchestrators: heartbeats, and a file that reports them.
//!
//! Each loop that matters ticks a [`Heartbeat`] of its own, and a [`Monitor`] judges them from
//! outside. A [`HealthFile`] publishes the result for an exec probe to [`check`]; the
//! `unwedge-probes` crate serves it over HTTP.
//!
//! ```
//! use unwedge_driver::health::Monitor;
//!
//! let monitor = Monitor::default();
//! let heartbeat = monitor.register("consumer")?;
//! for _job in 0..3 {
//!     heartbeat.tick();
//! }
//! assert!(monitor.status().standing().is_ready());
//!
//! monitor.drain();
//! let standing = monitor.status().standing();
//! assert!(standing.is_alive() && !standing.is_ready());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod file;
mod heartbeat;
mod monitor;
mod record;

pub use check::{CheckError, HealthRecord, check};
pub use file::{HealthFile, HealthFileBuilder};
pub use heartbeat::{CallTimedOut, Heartbeat};
pub use monitor::{LoopStatus, Monitor, Status};
pub use unwedge_core::health::{Liveness, SettingError, Standing};
