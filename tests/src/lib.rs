//! What tests with real processes share: the fixture program, and ways to see what became of it.
//!
//! ```no_run
//! use unwedge_tests::{Tether, fixture, steps};
//!
//! let tether = Tether::new();
//! let script = format!("{tether} fork [ setsid hang ] say ready hang");
//! let child = std::process::Command::new(fixture()).args(steps(&script)).spawn();
//! // ... have it removed ...
//! tether.assert_free();
//! ```

pub mod provider;

mod observe;
mod program;
mod tether;

pub use observe::{PATIENCE, eventually, is_gone, is_reaped, open_descriptors, signal, stat};
pub use program::{FIXTURE_VARIABLE, fixture, steps};
pub use tether::Tether;
