//! Everything that touches the operating system.
//!
//! The loop sees the world only through [`Process`], which the simulator implements
//! too. None of this is public API.

mod bell;
mod clock;
mod process;

pub use bell::Bell;
pub use clock::now;
pub use process::{Census, Process};
