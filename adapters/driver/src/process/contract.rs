//! A child and all that it started, as the loop sees them.

use crate::sys::Signal;
use crate::sys::{BorrowedHandle, OwnedHandle};
use std::fmt::Debug;
use std::io;

use unwedge_core::{Exit, Sample, Time};

use super::{Containment, Degradation, Member};
use crate::sys::source::Source;
use crate::sys::{Registration, Stat, Written, relay};

/// A process tree. No method blocks, except [`Process::destroy`].
pub trait Process: Debug + Send {
    /// The id of the child itself.
    fn pid(&self) -> u32;

    /// Arranges for the loop to be woken when [`Process::status`] may have news.
    fn attach(&mut self, registration: &Registration) -> io::Result<()>;

    /// Whether the child has exited, and what is left. Cheap while the child runs.
    fn status(&mut self, now: Time) -> TreeStatus;

    /// How the child ended, where the last status check saw that and could not yet say what it left.
    fn exit(&self) -> Option<Exit> {
        None
    }

    /// Sends the signal with this number to the main process alone, unless it has exited. That is
    /// the child, until [`Process::set_main`] names another.
    fn signal_child(&mut self, signal: Signal);

    /// As [`Process::signal_child`], for the signal that asks it to end.
    fn terminate_child(&mut self, signal: Signal) {
        self.signal_child(signal);
    }

    /// Makes a live member the main process: no status check tells of an exit while it runs. Any other
    /// id is ignored.
    fn set_main(&mut self, _pid: u32) {}

    /// The id of the latest main process that still runs, or else the child's.
    fn main_pid(&mut self) -> u32 {
        self.pid()
    }

    /// False if the process with this id is known not to be a member.
    fn may_include(&mut self, _pid: u32) -> bool {
        true
    }

    /// Sends the signal to the child's own process group, or to the child if it has none.
    fn signal_group(&mut self, signal: Signal) {
        self.signal_child(signal);
    }

    /// Sends the signal to each live member once, and returns how many it reached.
    ///
    /// With `resume` it is a request to end: SIGCONT follows, and members under a keeper of their
    /// own are left to their supervisor. After SIGKILL, each later status check kills newcomers too.
    fn signal_tree(&mut self, now: Time, signal: Signal, resume: bool) -> usize;

    /// Sends the signal, and SIGCONT, to each member that handles it. Returns how many it reached,
    /// or `None` if no such member can be seen.
    fn signal_handlers(&mut self, _signal: Signal) -> Option<usize> {
        None
    }

    /// Running totals of what the tree has written, or `None` if some of it is hidden.
    fn written(&mut self) -> Option<Written> {
        None
    }

    /// Running totals for the whole tree, or `None` where they cannot be read.
    fn sample(&mut self, now: Time) -> Option<Sample>;

    /// The live members as they were at the last sample or description, parents first.
    fn traced(&self) -> Vec<Stat> {
        Vec::new()
    }

    /// A way to read them more closely, where there is one.
    fn source(&self) -> Option<Box<dyn Source>> {
        None
    }

    /// The ids of the live members.
    fn members(&mut self, now: Time) -> Vec<u32>;

    /// The live members in detail, parents first. Empty where they cannot be seen.
    fn describe(&mut self, now: Time) -> Vec<Member>;

    /// The guarantee that has held so far.
    fn containment(&self) -> Containment;

    /// The signal that holds the child stopped, as of the last status check.
    ///
    /// Only a keeper wakes the loop when this changes.
    fn stopped(&self) -> Option<Signal> {
        None
    }

    /// The next degradation that the caller has not heard of. Any other call may add one.
    fn degradation(&mut self) -> Option<Degradation> {
        None
    }

    /// Gives a keeper copies of the descriptors of the child's stream `number`, so that it can
    /// relay the stream if we are killed.
    fn share_output(
        &mut self,
        _number: u8,
        _source: BorrowedHandle<'_>,
        _to: Option<BorrowedHandle<'_>>,
    ) {
    }

    /// Has the keeper close those copies, because we have closed the stream.
    fn unshare_output(&mut self, _number: u8) {}

    /// Leaves a relay behind that copies `source` to `destination`, or discards it, until EOF.
    ///
    /// Call it before [`Process::release`], so that kept leftovers can go on writing. A keeper's
    /// relay outlives this process; any other is a thread of it.
    fn leave_relay(
        &mut self,
        source: OwnedHandle,
        destination: Option<OwnedHandle>,
    ) -> io::Result<()> {
        relay(source, destination).map(drop)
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
pub struct TreeStatus {
    /// How the child ended, once it has and it is known whether it left anything behind.
    pub exit: Option<Exit>,
    /// Whether the child has exited and no other member is alive.
    pub empty: bool,
    /// When to ask again, if a wake-up cannot be relied on.
    pub recheck: Option<Time>,
}
