//! Model streams from a loopback provider, through real HTTP clients on each runtime.

mod children;
mod consumer;
mod runtimes;
