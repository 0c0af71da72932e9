//! tokio's sockets and children, as things that can be taken over.

use std::io;

use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::process::Child;
use unwedge_driver::Connection;
use unwedge_driver::runtime::{Adoptable, Adoption, Listener, Listening, Transport};

use crate::Tokio;

impl Transport<Tokio> for TcpStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<Tokio>::into_connection(self.into_std()?)
    }
}

impl Transport<Tokio> for UnixStream {
    fn into_connection(self) -> io::Result<Connection> {
        Transport::<Tokio>::into_connection(self.into_std()?)
    }
}

impl Listener<Tokio> for TcpListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<Tokio>::into_listening(self.into_std()?)
    }
}

impl Listener<Tokio> for UnixListener {
    fn into_listening(self) -> io::Result<Listening> {
        Listener::<Tokio>::into_listening(self.into_std()?)
    }
}

impl Adoptable<Tokio> for Child {
    fn into_adoption(mut self) -> io::Result<Adoption> {
        let pipes = [
            self.stdin.take().map(|pipe| pipe.into_owned_fd()).transpose()?,
            self.stdout.take().map(|pipe| pipe.into_owned_fd()).transpose()?,
            self.stderr.take().map(|pipe| pipe.into_owned_fd()).transpose()?,
        ];
        let adoption = match (self.try_wait()?, self.id()) {
            (Some(status), _) => Adoption::exited(status),
            (None, Some(pid)) => Adoption::running(pid, move || drop(self.try_wait())),
            (None, None) => return Err(io::Error::other("the child has neither id nor status")),
        };
        Ok(adoption.with_pipes(pipes))
    }
}
