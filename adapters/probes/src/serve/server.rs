//! The stand-alone health server.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{AbortHandle, yield_now};
use tokio::time::sleep;
use tower_service::Service;

use super::Endpoints;
use super::connections::Connections;
use crate::background;

/// How long a client has to send its request.
const REQUEST_WAIT: Duration = Duration::from_secs(5);
/// The longest request head: room for a proxy's tracing headers and cookies.
const MAX_HEAD: usize = 16 * 1024;
/// A burst that overflows the accept queue loses a second to a retransmitted SYN.
const BACKLOG: u32 = 4096;
/// The pause after a failed accept, which would otherwise spin while descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Serves [`Endpoints`] over HTTP/1.1 until it is dropped.
///
/// It runs on a background thread, so it still answers when the loops that it reports on are
/// wedged. Each connection carries one request. Those that are slow, idle or oversized are
/// closed, and together they never hold more than half of the process's descriptors.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    task: AbortHandle,
}

impl Server {
    /// Listens on the first of `address`'s addresses that this machine has.
    pub fn bind(address: impl ToSocketAddrs, endpoints: Endpoints) -> io::Result<Self> {
        let runtime = background::handle()?;
        let _context = runtime.enter();
        let mut listener = Err(io::Error::other("the name has no address"));
        for address in address.to_socket_addrs()? {
            listener = listen(address);
            // If the port is taken, another address would send some probes to its owner.
            if !matches!(&listener, Err(error) if error.kind() != io::ErrorKind::AddrInUse) {
                break;
            }
        }
        let listener = listener?;
        let address = listener.local_addr()?;
        Ok(Self { address, task: runtime.spawn(accept(listener, endpoints)).abort_handle() })
    }

    /// Where it listens, with the port that the system chose if that was 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // A restarted process must not wait for its predecessor's connections to leave TIME_WAIT.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: TcpListener, endpoints: Endpoints) {
    let mut connections = Connections::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => connections.admit(|asked| answer(stream, endpoints.clone(), asked)),
            Err(_) => sleep(ACCEPT_PAUSE).await,
        }
        // Lets the newcomer's request be read, and whoever made room for it be closed.
        yield_now().await;
    }
}

async fn answer(stream: TcpStream, endpoints: Endpoints, asked: Arc<AtomicBool>) {
    let service = service_fn(|request| {
        asked.store(true, Ordering::Relaxed);
        endpoints.clone().call(request)
    });
    // A failure here is the client's, and is not worth a line in anyone's log.
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_WAIT)
        .max_buf_size(MAX_HEAD)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
