//! The client library's TLS and channel binding, on rustls.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use ring::digest::{self, SHA256, SHA384, SHA512};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_rustls::rustls::pki_types::{AlgorithmIdentifier, alg_id};

use crate::transport::{Stream, Trust};

pub(super) struct Connector<'a> {
    pub trust: &'a Trust,
    pub host: &'a str,
}

impl<'a> TlsConnect<Socket> for Connector<'a> {
    type Stream = Socket;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Socket>> + Send + 'a>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let stream = self.trust.handshake(socket.stream, self.host).await?;
            let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            let end_point = certificate.map(|certificate| end_point(certificate));
            Ok(Socket { stream: Box::new(stream), end_point })
        })
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate under the hash that it is signed with, or
/// under SHA-256 if that is weaker. A wrong choice of hash can only fail the login.
fn end_point(certificate: &[u8]) -> Vec<u8> {
    let names = |ids: [AlgorithmIdentifier; 3]| {
        ids.iter().any(|id| certificate.windows(id.len()).any(|bytes| bytes == &**id))
    };
    let hash = if names([alg_id::ECDSA_SHA384, alg_id::RSA_PKCS1_SHA384, alg_id::RSA_PSS_SHA384]) {
        &SHA384
    } else if names([alg_id::ECDSA_SHA512, alg_id::RSA_PKCS1_SHA512, alg_id::RSA_PSS_SHA512]) {
        &SHA512
    } else {
        &SHA256
    };
    digest::digest(hash, certificate).as_ref().into()
}

/// A connection, before or after the handshake, in the form that the client library wants.
pub(super) struct Socket {
    stream: Stream,
    end_point: Option<Vec<u8>>,
}

impl Socket {
    pub(super) fn plain(stream: Stream) -> Self {
        Self { stream, end_point: None }
    }
}

impl TlsStream for Socket {
    fn channel_binding(&self) -> ChannelBinding {
        self.end_point.clone().map_or(ChannelBinding::none(), ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
