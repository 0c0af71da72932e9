//! The event loop, OS calls and worker's side of unwedge, on no runtime in particular.

pub mod health;
#[doc(hidden)]
pub mod os;

pub use os::{Containment, Hindrance, Keeper, Member, ParseSignalError, Signal, now};
