//! The keeper: a small process between us and the child, from which no descendant escapes.

#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod relays;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod start;
#[cfg(target_os = "linux")]
mod tree;

#[cfg(target_os = "linux")]
pub(super) use start::start;

use std::path::PathBuf;

use crate::sys::Keeper;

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
