//! A child and all that it started, as the loop sees them.

use std::fmt::Debug;
use std::io;

use unwedge_core::{Exit, Sample, Time};

use super::Bell;

/// A process tree. No method blocks, except [`Process::destroy`].
pub trait Process: Debug + Send {
    /// The id of the child itself.
    fn pid(&self) -> u32;

    /// Arranges for `bell` to ring when [`Process::census`] may have news.
    fn attach(&mut self, bell: &Bell) -> io::Result<()>;

    /// Whether the child has exited, and what is left. Cheap while the child runs.
    fn census(&mut self, now: Time) -> Census;

    /// Sends the signal with this number to the child alone, unless it has exited.
    fn signal_child(&mut self, signal: i32);

    /// Sends the signal to each live member once, and returns how many it reached.
    ///
    /// With `resume`, SIGCONT follows. After SIGKILL, each later census kills newcomers too.
    fn signal_tree(&mut self, now: Time, signal: i32, resume: bool) -> usize;

    /// Running totals for the whole tree, or `None` where they cannot be read.
    fn sample(&mut self, now: Time) -> Option<Sample>;

    /// The ids of the live members.
    fn members(&mut self, now: Time) -> Vec<u32>;

    /// Reaps what has exited and lets go of the rest, which lives on.
    fn release(self: Box<Self>);

    /// Kills the tree and reaps the child, blocking for a bounded time.
    fn destroy(self: Box<Self>);
}

/// What is left of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    /// How the child ended, once it has.
    pub exit: Option<Exit>,
    /// Whether the child has exited and no other member is alive.
    pub empty: bool,
    /// When to ask again, if the bell cannot be relied on to ring.
    pub recheck: Option<Time>,
}
