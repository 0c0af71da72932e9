//! What only a whole program may do: take signals, and stand between a child and the terminal.

pub mod alarm;
pub mod descriptors;
pub mod job;
pub mod parent;
pub mod readers;
pub mod signals;
pub mod terminal;
