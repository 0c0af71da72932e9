//! The caller's side of a peer: its handle, its events and its outcome.

pub(crate) mod capture;
pub(crate) mod event;
pub(crate) mod link;
pub(crate) mod mailbox;
pub(crate) mod outcome;
pub(crate) mod peer;
pub(crate) mod stdin;
pub(crate) mod waiters;
