//! smol's sockets and children, as things that can be taken over.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use smol::net::unix::{UnixListener, UnixStream};
use smol::net::{TcpListener, TcpStream};
use smol::process::Child;
use unwedge_driver::Connection;
use unwedge_driver::runtime::{Adoptable, Adoption, Listener, Listening, Transport};

use crate::Smol;

/// The socket, apart from its runtime. That type is shared by its clones, so it cannot be unwrapped.
fn detach<T: From<OwnedFd>>(socket: impl AsFd) -> io::Result<T> {
    socket.as_fd().try_clone_to_owned().map(T::from)
}

impl Transport<Smol> for TcpStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<Smol>::into_connection(detach::<std::net::TcpStream>(self)?)
    }
}

impl Transport<Smol> for UnixStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<Smol>::into_connection(detach::<std::os::unix::net::UnixStream>(self)?)
    }
}

impl Listener<Smol> for TcpListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<Smol>::into_listening(detach::<std::net::TcpListener>(self)?)
    }
}

impl Listener<Smol> for UnixListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<Smol>::into_listening(detach::<std::os::unix::net::UnixListener>(self)?)
    }
}

impl Adoptable<Smol> for Child {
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
