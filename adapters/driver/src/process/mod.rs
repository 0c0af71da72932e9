//! A child and all that it starts: who is in the tree, what it uses, and how it is signalled.
//!
//! This is portable logic over [`Kernel`](crate::sys::Kernel), so the simulator runs it too.

mod backoff;
mod contract;
mod keeper;
mod launch;
mod main_process;
mod member;
pub(crate) mod meter;
mod system;
pub(crate) mod trace;
mod tree;

pub use contract::{Process, TreeStatus};
pub use keeper::{KeeperServer, KeeperTree};
pub use launch::{adopt, launch};
pub use member::{Containment, Degradation, Member};
pub(crate) use meter::Meter;
pub(crate) use system::System;
pub use system::{Os, Spawned};
pub use tree::{Tree, TreeOptions};
