//! The runtimes, and each one's own types.

use std::io;
use std::net;
use std::os::unix::net as unix;
use std::pin::Pin;
use std::process::{self, Stdio};
use std::task::{Context, Poll};

use smol::io::{AsyncRead, AsyncWrite};
use unwedge_async_std::AsyncStd;
use unwedge_driver::Connection;
use unwedge_driver::runtime::{Adoptable, Listener, Runtime, Transport};
use unwedge_smol::Smol;
use unwedge_tokio::Tokio;

pub const RUNTIMES: [&str; 4] = ["tokio-current-thread", "tokio-multi-thread", "smol", "async-std"];

/// Small, so that an in-memory pipe is often full.
const IN_MEMORY: usize = 10_000;

/// A runtime that the suite runs on. Each socket given to it is non-blocking.
pub trait Host: Runtime + Default {
    /// Runs `test` on the one of [`RUNTIMES`] that has this name.
    fn run(name: &str, test: impl Future<Output = ()>);

    fn tcp(stream: net::TcpStream) -> impl Transport<Self>;
    fn unix(stream: unix::UnixStream) -> impl Transport<Self>;
    fn tcp_listener(listener: net::TcpListener) -> impl Listener<Self>;
    fn unix_listener(listener: unix::UnixListener) -> impl Listener<Self>;

    /// The two ends of a stream that has no descriptor.
    fn in_memory() -> [Connection; 2];

    /// A child with piped stdin and stdout, and its id.
    fn child(command: process::Command) -> (impl Adoptable<Self>, u32);
}

impl Host for Tokio {
    fn run(name: &str, test: impl Future<Output = ()>) {
        let mut builder = match name {
            "tokio-current-thread" => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        builder.worker_threads(2).enable_all().build().unwrap().block_on(test);
    }

    fn tcp(stream: net::TcpStream) -> impl Transport<Self> {
        tokio::net::TcpStream::from_std(stream).unwrap()
    }

    fn unix(stream: unix::UnixStream) -> impl Transport<Self> {
        tokio::net::UnixStream::from_std(stream).unwrap()
    }

    fn tcp_listener(listener: net::TcpListener) -> impl Listener<Self> {
        tokio::net::TcpListener::from_std(listener).unwrap()
    }

    fn unix_listener(listener: unix::UnixListener) -> impl Listener<Self> {
        tokio::net::UnixListener::from_std(listener).unwrap()
    }

    fn in_memory() -> [Connection; 2] {
        <[_; 2]>::from(tokio::io::duplex(IN_MEMORY)).map(unwedge_tokio::connection)
    }

    fn child(command: process::Command) -> (impl Adoptable<Self>, u32) {
        let mut command = tokio::process::Command::from(command);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let pid = child.id().unwrap();
        (child, pid)
    }
}

impl Host for Smol {
    fn run(_: &str, test: impl Future<Output = ()>) {
        smol::block_on(test);
    }

    fn tcp(stream: net::TcpStream) -> impl Transport<Self> {
        smol::net::TcpStream::try_from(stream).unwrap()
    }

    fn unix(stream: unix::UnixStream) -> impl Transport<Self> {
        smol::net::unix::UnixStream::try_from(stream).unwrap()
    }

    fn tcp_listener(listener: net::TcpListener) -> impl Listener<Self> {
        smol::net::TcpListener::try_from(listener).unwrap()
    }

    fn unix_listener(listener: unix::UnixListener) -> impl Listener<Self> {
        smol::net::unix::UnixListener::try_from(listener).unwrap()
    }

    fn in_memory() -> [Connection; 2] {
        Duplex::pair().map(unwedge_smol::connection)
    }

    fn child(command: process::Command) -> (impl Adoptable<Self>, u32) {
        async_process_child(command)
    }
}

impl Host for AsyncStd {
    fn run(_: &str, test: impl Future<Output = ()>) {
        async_std::task::block_on(test);
    }

    fn tcp(stream: net::TcpStream) -> impl Transport<Self> {
        async_std::net::TcpStream::from(stream)
    }

    fn unix(stream: unix::UnixStream) -> impl Transport<Self> {
        async_std::os::unix::net::UnixStream::from(stream)
    }

    fn tcp_listener(listener: net::TcpListener) -> impl Listener<Self> {
        async_std::net::TcpListener::from(listener)
    }

    fn unix_listener(listener: unix::UnixListener) -> impl Listener<Self> {
        async_std::os::unix::net::UnixListener::from(listener)
    }

    fn in_memory() -> [Connection; 2] {
        Duplex::pair().map(unwedge_async_std::connection)
    }

    fn child(command: process::Command) -> (impl Adoptable<Self>, u32) {
        async_process_child(command)
    }
}

/// smol and async-std share this type.
fn async_process_child(command: process::Command) -> (smol::process::Child, u32) {
    let mut command = smol::process::Command::from(command);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    (child, pid)
}

struct Duplex(piper::Reader, piper::Writer);

impl Duplex {
    fn pair() -> [Self; 2] {
        let (there, back) = (piper::pipe(IN_MEMORY), piper::pipe(IN_MEMORY));
        [Self(there.0, back.1), Self(back.0, there.1)]
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Duplex {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, into: &mut [u8]) -> Polled<usize> {
        Pin::new(&mut self.0).poll_read(cx, into)
    }
}

impl AsyncWrite for Duplex {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.1).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.1).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.1).poll_close(cx)
    }
}
