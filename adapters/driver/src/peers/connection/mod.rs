//! A byte stream to a worker, or to a supervisor.

pub(crate) mod remote;
mod stream;

use std::net::{SocketAddr, TcpStream};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};

use super::connection::stream::StreamPipe;
use crate::sys::{Descriptor, Pipe, Role};

pub(crate) type KillAction = Pin<Box<dyn Future<Output = io::Result<()>> + Send>>;

/// A byte stream that carries the control protocol, and optionally a way to remove its far end.
///
/// TCP and Unix streams need no wrapping, unless you attach a kill action.
pub struct Connection {
    pub(crate) pipe: Box<dyn Pipe>,
    pub(crate) kill_action: Option<KillAction>,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) inherited: bool,
}

impl Connection {
    /// Wraps any stream, such as TLS or an in-memory pipe. It is polled from the loop, so it must
    /// not block. If it panics, it counts as closed.
    pub fn from_io(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        Self::from_pipe(Box::new(StreamPipe::new(stream)))
    }

    /// In a child: the control channel that `UNWEDGE_CONTROL_FD` names. It can be taken once.
    ///
    /// # Errors
    /// Of the kind `NotFound`, if this process was not given one.
    pub fn inherited() -> io::Result<Self> {
        let pipe = Descriptor::open(crate::sys::control_channel()?, Role::Socket)?;
        Ok(Self { inherited: true, ..Self::from_pipe(pipe) })
    }

    pub(crate) fn from_pipe(pipe: Box<dyn Pipe>) -> Self {
        Self { pipe, kill_action: None, address: None, inherited: false }
    }

    /// Runs `action`, such as deleting a container, when the ladder closes this connection.
    ///
    /// It runs at most once, as a task of its own, and not at all if the worker gives its result
    /// and goes. The outcome waits for it for the grace plus the kill wait. If it has failed or
    /// not finished by then, the last step is [`Step::GiveUp`](unwedge_core::Step::GiveUp).
    #[must_use]
    pub fn on_kill(self, action: impl Future<Output = io::Result<()>> + Send + 'static) -> Self {
        Self { kill_action: Some(Box::pin(action)), ..self }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("pipe", &self.pipe).finish_non_exhaustive()
    }
}

/// A stream that a supervisor or worker on the runtime `R` can take over.
///
/// Each adapter implements this for its runtime's TCP and Unix streams.
pub trait Transport<R> {
    /// Takes the stream over.
    ///
    /// # Errors
    /// If it cannot be detached from its runtime or made non-blocking.
    fn into_connection(self) -> io::Result<Connection>;
}

impl<R> Transport<R> for Connection {
    fn into_connection(self) -> io::Result<Connection> {
        Ok(self)
    }
}

impl<R> Transport<R> for TcpStream {
    fn into_connection(self) -> io::Result<Connection> {
        // A pong is small and must not wait for an acknowledgement. This fails on some systems if
        // the other end has gone already, which the first read will report.
        let _ = self.set_nodelay(true);
        let address = self.peer_addr().ok();
        Ok(Connection { address, ..Connection::from_pipe(Descriptor::open(self, Role::Socket)?) })
    }
}

#[cfg(unix)]
impl<R> Transport<R> for UnixStream {
    fn into_connection(self) -> io::Result<Connection> {
        Descriptor::open(self, Role::Socket).map(Connection::from_pipe)
    }
}
