//! What only a whole program may do: take signals, and stand between a child and the terminal.

pub mod descriptors;
pub mod job;
pub mod readers;
pub mod signals;
pub mod terminal;
