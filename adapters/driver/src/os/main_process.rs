//! The members that a service has named as its main process, with `MAINPID=`.
//!
//! The service runs for as long as one of them does, and the latest takes the child's signals. If
//! that one dies, as when an upgrade is called off, the one before it is the main process again.

use super::Bell;
use super::kernel::{Kernel, Stat};
use super::member::Hindrances;
use super::trace::Trace;

/// A service that names more than this many live processes is not handing over between them.
pub(super) const MOST_NAMED: usize = 16;

#[derive(Debug)]
pub(super) struct MainProcesses<K: Kernel> {
    named: Vec<Stat>,
    /// The one whose exit rings the bell.
    watched: Option<K::Handle>,
}

impl<K: Kernel> Default for MainProcesses<K> {
    fn default() -> Self {
        Self { named: Vec::new(), watched: None }
    }
}

impl<K: Kernel> MainProcesses<K> {
    pub(super) fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// Returns whether `pid` is a live member of `trace`, which must be fresh.
    pub(super) fn name(&mut self, trace: &Trace, pid: u32) -> bool {
        let Some(member) = trace.alive().find(|member| member.pid == pid) else { return false };
        self.named.retain(|earlier| earlier.pid != pid);
        self.named.drain(..self.named.len().saturating_sub(MOST_NAMED - 1));
        self.named.push(*member);
        true
    }

    /// Signals the main process. Returns false if that is the child, which the caller signals.
    pub(super) fn signal(
        &mut self,
        kernel: &K,
        trace: &mut Trace,
        signal: i32,
        hindrances: &mut Hindrances,
    ) -> bool {
        let Some(main) = self.latest(kernel, trace) else { return false };
        trace.signal(kernel, signal, |member| member.is(&main), hindrances);
        true
    }

    /// If one of them still runs, whether `bell` will ring when it exits.
    pub(super) fn watch(
        &mut self,
        kernel: &K,
        trace: &mut Trace,
        bell: Option<&Bell>,
    ) -> Option<bool> {
        self.watched = None;
        let main = self.latest(kernel, trace)?;
        let rings = |handle: &K::Handle| bell.is_some_and(|bell| kernel.watch(handle, bell));
        self.watched = trace.pin(kernel, &main).ok().filter(rings);
        Some(self.watched.is_some())
    }

    fn latest(&mut self, kernel: &K, trace: &mut Trace) -> Option<Stat> {
        if !self.is_empty() {
            trace.refresh(kernel);
            self.named.retain(|named| trace.alive().any(|member| member.is(named)));
        }
        self.named.last().copied()
    }
}
