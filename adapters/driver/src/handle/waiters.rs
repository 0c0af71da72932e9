//! Tasks that wait for something, and that take their wakers back if they stop waiting.
//!
//! What is awaited may outlive millions of cancelled waits, and each waker keeps a task's memory.

use std::collections::BTreeMap;
use std::task::{Context, Poll, Waker};

#[derive(Debug, Default)]
pub(crate) struct Waiters {
    wakers: BTreeMap<u64, Waker>,
    issued: u64,
}

/// One wait's place among the [`Waiters`]. Its owner must [`cancel`](Waiters::cancel) it.
#[derive(Debug, Default)]
pub(crate) struct Ticket(Option<u64>);

impl Waiters {
    pub fn wait<T>(&mut self, ticket: &mut Ticket, cx: &Context<'_>) -> Poll<T> {
        self.issued += 1;
        self.wakers.insert(*ticket.0.get_or_insert(self.issued), cx.waker().clone());
        Poll::Pending
    }

    /// Returns the waker, to be dropped outside the lock.
    pub fn cancel(&mut self, ticket: &Ticket) -> Option<Waker> {
        self.wakers.remove(&ticket.0?)
    }

    /// Takes every waker, to be woken outside the lock.
    pub fn take(&mut self) -> impl Iterator<Item = Waker> + use<> {
        std::mem::take(&mut self.wakers).into_values()
    }
}
