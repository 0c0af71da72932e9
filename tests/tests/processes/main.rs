//! Real process trees: how they are started, watched and removed.
#![cfg(target_os = "linux")]

mod busy_or_stuck;
mod degradations;
mod escapes;
mod evidence;
mod flood;
mod host;
mod init;
mod ladder;
mod leftovers;
mod os;
mod setup;
mod supervised;
mod unprivileged;
