//! A child and all that it started, as the loop sees them.

use std::fmt::Debug;
use std::io;
use std::os::fd::OwnedFd;

use unwedge_core::{Exit, Sample, Time};

use super::{Bell, Containment, Hindrance, Member, bequest};

/// A process tree. No method blocks, except [`Process::destroy`].
pub trait Process: Debug + Send {
    /// The id of the child itself.
    fn pid(&self) -> u32;

    /// Arranges for `bell` to ring when [`Process::census`] may have news.
    fn attach(&mut self, bell: &Bell) -> io::Result<()>;

    /// Whether the child has exited, and what is left. Cheap while the child runs.
    fn census(&mut self, now: Time) -> Census;

    /// How the child ended, where the last census saw that and could not yet say what it left.
    fn exit(&self) -> Option<Exit> {
        None
    }

    /// Sends the signal with this number to the child alone, unless it has exited.
    fn signal_child(&mut self, signal: i32);

    /// Sends the signal to the child's own process group, or to the child if it has none.
    fn signal_group(&mut self, signal: i32) {
        self.signal_child(signal);
    }

    /// Sends the signal to each live member once, and returns how many it reached.
    ///
    /// With `resume`, SIGCONT follows. After SIGKILL, each later census kills newcomers too.
    fn signal_tree(&mut self, now: Time, signal: i32, resume: bool) -> usize;

    /// Running totals for the whole tree, or `None` where they cannot be read.
    fn sample(&mut self, now: Time) -> Option<Sample>;

    /// The ids of the live members.
    fn members(&mut self, now: Time) -> Vec<u32>;

    /// The live members in detail, parents first. Empty where they cannot be seen.
    fn describe(&mut self, now: Time) -> Vec<Member>;

    /// The guarantee that has held so far.
    fn containment(&self) -> Containment;

    /// The signal that holds the child stopped, as of the last census.
    ///
    /// Only a keeper rings the bell when this changes.
    fn stopped(&self) -> Option<i32> {
        None
    }

    /// The next hindrance that the caller has not heard of. Any other call may add one.
    fn hindrance(&mut self) -> Option<Hindrance> {
        None
    }

    /// Leaves a relay behind that copies `source` to `destination`, or discards it, until EOF.
    ///
    /// Call it before [`Process::release`], so that kept leftovers can go on writing. A keeper's
    /// relay outlives this process; any other is a thread of it.
    fn bequeath(&mut self, source: OwnedFd, destination: Option<OwnedFd>) -> io::Result<()> {
        bequest::relay(source, destination).map(drop)
    }

    /// Reaps what has exited and lets go of the rest, which lives on.
    ///
    /// A child that is still alive is reaped whenever it dies.
    fn release(self: Box<Self>);

    /// Kills the tree and reaps the child, blocking for a bounded time.
    ///
    /// To end many trees, send SIGKILL to them all first, so that they die side by side.
    fn destroy(self: Box<Self>);
}

/// What is left of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    /// How the child ended, once it has and it is known whether it left anything behind.
    pub exit: Option<Exit>,
    /// Whether the child has exited and no other member is alive.
    pub empty: bool,
    /// When to ask again, if the bell cannot be relied on to ring.
    pub recheck: Option<Time>,
}
