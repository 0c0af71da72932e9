//! Real process trees: how they are started, watched and removed.
#![cfg(target_os = "linux")]

mod os;
mod setup;
