//! The types that a program starts from.

pub(crate) mod acceptor;
pub mod blocking;
pub(crate) mod driver;
pub(crate) mod observe;
pub mod runtime;
pub(crate) mod supervisor;
pub(crate) mod worker;
