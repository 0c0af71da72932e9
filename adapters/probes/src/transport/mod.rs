//! Connections for every network probe: TCP, with or without TLS.
//!
//! No error names the host: in a URL that is badly escaped, it may be part of the password.

// Each probe uses a part of this, and any set of probes may be enabled.
#![cfg_attr(not(all(feature = "http", feature = "postgres")), allow(dead_code, unused_imports))]

mod origin;
#[cfg(feature = "tls")]
pub(crate) mod tls;

pub(crate) use origin::Origin;

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

/// A connection, whatever it is layered on.
pub(crate) type Stream = Box<dyn Duplex>;

/// What a client library needs of a connection.
pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Resolves `host` afresh and connects to the first of its addresses that answers.
pub(crate) async fn connect(host: &str, port: u16) -> io::Result<Stream> {
    let stream = TcpStream::connect((unbracketed(host), port))
        .await
        .map_err(|error| io::Error::new(error.kind(), format!("cannot connect: {error}")))?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Starts TLS on `stream`, and verifies that the server is `host`.
#[cfg(feature = "tls")]
pub(crate) async fn secure(stream: Stream, host: &str) -> io::Result<Stream> {
    Ok(Box::new(tls::handshake(stream, host, tls::system_trust().await?).await?))
}

/// Fails, because this build has no TLS.
#[cfg(not(feature = "tls"))]
pub(crate) async fn secure(_: Stream, _: &str) -> io::Result<Stream> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this build lacks the `tls` feature"))
}

/// `host` without the brackets that a URL puts around an IPv6 address.
pub(crate) fn unbracketed(host: &str) -> &str {
    host.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(host)
}
