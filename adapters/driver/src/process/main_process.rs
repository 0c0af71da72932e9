//! The members that a service has named as its main process, with `MAINPID=`.
//!
//! The service runs for as long as one of them does, and the latest takes the child's signals. If
//! that one dies, as when an upgrade is called off, the one before it is the main process again.

use super::member::Degradations;
use super::trace::Trace;
use crate::sys::Signal;
use crate::sys::{Kernel, Registration, Stat};

/// A service that names more than this many live processes is not handing over between them.
pub(crate) const MOST_NAMED: usize = 16;

#[derive(Debug)]
pub(crate) struct MainProcesses<K: Kernel> {
    named: Vec<Stat>,
    /// The one whose exit wakes the loop.
    watched: Option<K::Handle>,
}

impl<K: Kernel> Default for MainProcesses<K> {
    fn default() -> Self {
        Self { named: Vec::new(), watched: None }
    }
}

impl<K: Kernel> MainProcesses<K> {
    pub(crate) fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// Returns whether `pid` is a live member of `trace`, which must be fresh.
    pub(crate) fn name(&mut self, trace: &Trace, pid: u32) -> bool {
        let Some(member) = trace.alive().find(|member| member.pid == pid) else { return false };
        self.named.retain(|earlier| earlier.pid != pid);
        self.named.drain(..self.named.len().saturating_sub(MOST_NAMED - 1));
        self.named.push(*member);
        true
    }

    /// Signals the main process. Returns false if that is the child, which the caller signals.
    pub(crate) fn signal(
        &mut self,
        kernel: &K,
        trace: &mut Trace,
        signal: Signal,
        degradations: &mut Degradations,
    ) -> bool {
        let Some(main) = self.latest(kernel, trace) else { return false };
        trace.signal(kernel, signal, |member| member.is(&main), degradations);
        true
    }

    /// If one of them still runs, whether the loop will be woken when it exits.
    pub(crate) fn watch(
        &mut self,
        kernel: &K,
        trace: &mut Trace,
        registration: Option<&Registration>,
    ) -> Option<bool> {
        self.watched = None;
        let main = self.latest(kernel, trace)?;
        let wakes = |handle: &K::Handle| {
            registration.is_some_and(|registration| kernel.watch(handle, registration))
        };
        self.watched = trace.pin(kernel, &main).ok().filter(wakes);
        Some(self.watched.is_some())
    }

    pub(crate) fn latest(&mut self, kernel: &K, trace: &mut Trace) -> Option<Stat> {
        if !self.is_empty() {
            trace.refresh(kernel);
            self.named.retain(|named| trace.alive().any(|member| member.is(named)));
        }
        self.named.last().copied()
    }
}
