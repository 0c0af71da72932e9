//! Control channels, and peers that are nothing but one.

pub(crate) mod acceptor;
pub(crate) mod connection;
pub(crate) mod link;
pub(crate) mod reader;
pub(crate) mod remote;
mod stream;
