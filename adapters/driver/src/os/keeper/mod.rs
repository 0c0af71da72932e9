//! The keeper: a small process between us and the child, from which no descendant escapes.

#[cfg(target_os = "linux")]
mod held;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod relays;
#[cfg(target_os = "linux")]
mod serve;
#[cfg(target_os = "linux")]
mod start;

#[cfg(target_os = "linux")]
pub(super) use start::start;

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A keeper's name while it holds a tree. It is unlike the owner's, so that to kill that by name
/// leaves the keeper to clean up.
pub(super) const NAME: &CStr = c"tree-keeper";

/// A way to start keepers, which hold a child's whole tree.
///
/// A keeper is a small process that stands between the supervisor and one child. Descendants
/// that call `setsid` or fork twice stay within its reach, and it removes the tree if the
/// supervisor dies, even by SIGKILL. Keepers exist on Linux. Elsewhere a child is started without
/// one, and its [`Containment`](crate::Containment) says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keeper {
    /// `None` stands for this program.
    program: Option<Arc<Path>>,
}

impl Keeper {
    /// Lets this program serve as its own keeper. Make it the first line of `main`.
    ///
    /// When the program has been started as a keeper, this call does that job and never returns.
    /// While it is small and has only one thread, its keepers are forked from it, which is cheaper.
    ///
    /// ```
    /// let keeper = unwedge_driver::Keeper::init();
    /// ```
    #[must_use = "a child gets a keeper only if it is given this value"]
    pub fn init() -> Self {
        #[cfg(target_os = "linux")]
        start::serve_if_asked();
        Self { program: None }
    }

    /// Uses another program as the keeper: `unwedge`, or any that begins with [`Keeper::init`].
    ///
    /// A bare name is looked for in PATH.
    pub fn at(program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into().into()) }
    }
}
