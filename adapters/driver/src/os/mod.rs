//! Everything that touches the operating system.
//!
//! The loop sees the world only through [`Process`], which the simulator implements
//! too. None of this is public API.

mod bell;
mod bequest;
mod clock;
mod dispositions;
mod health_file;
mod host;
mod keeper;
mod kernel;
mod launch;
mod member;
mod meter;
mod pace;
mod process;
mod procfs;
mod reaper;
mod scan;
mod signal;
mod spawn;
mod trace;
mod tree;

pub use bell::Bell;
pub use clock::now;
pub use dispositions::Dispositions;
pub(crate) use health_file::{boot_id, open_without_blocking};
pub use keeper::Keeper;
pub use kernel::{Fault, Kernel, Roster, Standing, Stat, Thread, Usage};
pub use launch::{CONTROL_FD, Launch, adopt, launch};
pub use member::{Containment, Hindrance, Member};
pub use process::{Census, Process};
pub use procfs::parse_stat;
pub use reaper::{become_subreaper, reap_orphans};
pub use signal::{ParseSignalError, Signal};
pub use tree::{Terms, Tree};
