//! async-std's sockets and children, as things that can be taken over.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use async_process::Child;
use async_std::net::{TcpListener, TcpStream};
use async_std::os::unix::net::{UnixListener, UnixStream};
use unwedge_driver::Connection;
use unwedge_driver::runtime::{Adoptable, Adoption, Listener, Listening, Transport};

use crate::AsyncStd;

/// The socket, apart from its runtime. That type is shared by its clones, so it cannot be unwrapped.
fn detach<T: From<OwnedFd>>(socket: impl AsFd) -> io::Result<T> {
    socket.as_fd().try_clone_to_owned().map(T::from)
}

impl Transport<AsyncStd> for TcpStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<AsyncStd>::into_connection(detach::<std::net::TcpStream>(self)?)
    }
}

impl Transport<AsyncStd> for UnixStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<AsyncStd>::into_connection(detach::<std::os::unix::net::UnixStream>(self)?)
    }
}

impl Listener<AsyncStd> for TcpListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<AsyncStd>::into_listening(detach::<std::net::TcpListener>(self)?)
    }
}

impl Listener<AsyncStd> for UnixListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<AsyncStd>::into_listening(detach::<std::os::unix::net::UnixListener>(self)?)
    }
}

impl Adoptable<AsyncStd> for Child {
    fn into_adoption(mut self) -> io::Result<Adoption> {
        let pipes = [
            self.stdin.take().map(OwnedFd::try_from).transpose()?,
            self.stdout.take().map(OwnedFd::try_from).transpose()?,
            self.stderr.take().map(OwnedFd::try_from).transpose()?,
        ];
        let adoption = match self.try_status()? {
            Some(status) => Adoption::exited(status),
            None => Adoption::running(self.id(), move || drop(self.try_status())),
        };
        Ok(adoption.with_pipes(pipes))
    }
}
