//! Everything that touches the operating system.
//!
//! The loop sees the world only through [`Os`], [`Pipe`] and [`Process`], which the simulator implements
//! too. None of this is public API.

mod bell;
mod bequest;
mod clock;
mod conduit;
mod dispositions;
mod fork;
mod health_file;
mod host;
mod inherit;
mod journal_file;
mod keeper;
mod kernel;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod main_process;
mod member;
mod meter;
mod notify;
mod observe;
mod pace;
mod pipe;
mod process;
mod procfs;
mod reactor;
mod reaper;
mod scan;
mod shared_file;
mod signal;
mod sigpipe;
mod spawn;
mod system;
mod threads;
mod trace;
mod tree;

pub use bell::Bell;
pub use clock::{now, timestamp};
pub(crate) use conduit::Conduit;
pub use dispositions::Dispositions;
pub(crate) use health_file::{boot_id, open_without_blocking};
pub(crate) use inherit::control_channel;
pub(crate) use journal_file::is_same_file;
pub use keeper::Keeper;
pub use kernel::{Fault, Identity, Kernel, Roster, Standing, Stat, Thread, Usage, Written};
pub use launch::{CONTROL_FD, Launch, adopt, launch};
#[cfg(target_os = "linux")]
pub use linux::parse;
pub use member::{Containment, Hindrance, Member};
pub(crate) use meter::Meter;
pub(crate) use notify::ManagerSocket;
pub use observe::{find_process, observe};
pub use pipe::{Datagram, Pipe, write_all};
pub(crate) use pipe::{Descriptor, Role};
pub use process::{Census, Process};
pub use procfs::{Reaction, parse_stat, reaction};
pub(crate) use reactor::Reactor;
pub use reaper::{become_subreaper, reap_orphans};
pub use shared_file::{Extent, read_back};
pub use signal::{ParseSignalError, Signal};
pub(crate) use system::System;
pub use system::{Os, Spawned, Spec, Wiring};
pub use threads::spawn_thread;
pub use tree::{Terms, Tree};

pub use crate::child::outlet::Standard;
pub use crate::engine::{Loop, Next};
pub use crate::inspect::source;
