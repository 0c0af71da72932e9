//! Workers that connect to us.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::task::{Context, Poll, ready};

use unwedge_core::Policy;

use super::runtime::{Readiness, Runtime};
use crate::handle::Ticket;
use crate::peers::connection::Transport;
use crate::{Connection, Error, Peer, Supervisor, lock};

/// So that a flood of refused connections cannot keep the runtime from its other tasks.
const REFUSALS_A_POLL: usize = 32;

/// A listener that a supervisor on the runtime `R` can take over.
///
/// Each adapter implements this for its runtime's TCP and Unix listeners.
pub trait Listener<R> {
    /// Takes the listener over.
    ///
    /// # Errors
    /// If it cannot be detached from its runtime or made non-blocking.
    fn into_listening(self) -> io::Result<Listening>;
}

/// A listener that has been taken over. The standard library's listeners convert into this.
#[derive(Debug)]
pub struct Listening(Socket);

#[derive(Debug)]
enum Socket {
    Tcp(TcpListener),
    Unix(UnixListener),
}

impl<R> Listener<R> for TcpListener {
    fn into_listening(self) -> io::Result<Listening> {
        self.set_nonblocking(true)?;
        Ok(Listening(Socket::Tcp(self)))
    }
}

impl<R> Listener<R> for UnixListener {
    fn into_listening(self) -> io::Result<Listening> {
        self.set_nonblocking(true)?;
        Ok(Listening(Socket::Unix(self)))
    }
}

/// Accepts workers from a listener, and supervises each. Made by [`Supervisor::listen`].
pub struct Acceptor<R> {
    supervisor: Supervisor<R>,
    policy: Policy,
    readiness: Box<dyn Readiness>,
    socket: Socket,
    drained: bool,
    ticket: Ticket,
}

impl<R: Runtime> Acceptor<R> {
    pub(crate) fn new(
        supervisor: Supervisor<R>,
        Listening(socket): Listening,
        policy: Policy,
    ) -> io::Result<Self> {
        let fd = match &socket {
            Socket::Tcp(listener) => listener.as_fd(),
            Socket::Unix(listener) => listener.as_fd(),
        };
        let readiness = supervisor.runtime().watch(fd.try_clone_to_owned()?)?;
        Ok(Self {
            supervisor,
            policy,
            readiness,
            socket,
            drained: false,
            ticket: Ticket::default(),
        })
    }

    /// Waits for the next worker. Cancel-safe.
    ///
    /// Meanwhile, connections past the supervisor's limit are told why and closed at once.
    ///
    /// # Errors
    /// As soon as the supervisor drains or stops. Or if the system is out of descriptors; the
    /// acceptor still works, but pause before you call it again.
    pub async fn accept(&mut self) -> Result<Peer, Error> {
        poll_fn(|cx| self.poll_accept(cx)).await
    }

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<Result<Peer, Error>> {
        let mut inbox = lock(&self.supervisor.shared().inbox);
        inbox.admits()?;
        let _: Poll<()> = inbox.acceptors.wait(&mut self.ticket, cx);
        drop(inbox);
        for _ in 0..REFUSALS_A_POLL {
            if self.drained {
                ready!(self.readiness.poll_readable(cx))?;
                self.drained = false;
            }
            match self.take_connection() {
                Ok(connection) => match self.supervisor.attach(connection, &self.policy) {
                    Err(Error::TooManyConnections(_)) => {}
                    attached => return Poll::Ready(attached),
                },
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => self.drained = true,
                    // The client gave up before we took it, which is no fault of ours.
                    ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset => {}
                    _ => return Poll::Ready(Err(error.into())),
                },
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn take_connection(&self) -> io::Result<Connection> {
        match &self.socket {
            Socket::Tcp(listener) => Transport::<R>::into_connection(listener.accept()?.0),
            Socket::Unix(listener) => Transport::<R>::into_connection(listener.accept()?.0),
        }
    }
}

impl<R> Drop for Acceptor<R> {
    fn drop(&mut self) {
        let _waker = lock(&self.supervisor.shared().inbox).acceptors.cancel(&self.ticket);
    }
}

impl<R> fmt::Debug for Acceptor<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").field("socket", &self.socket).finish_non_exhaustive()
    }
}
