//! Every decision that unwedge makes, with no I/O, clock or thread.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod input;
mod time;

pub use input::{Ending, Exit, Input, Sample};
pub use time::Time;
