//! libpq's `sslmode` and `sslrootcert`, on rustls.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use super::{UrlError, malformed};
use crate::transport::{Stream, tls};

/// Whose certificates are accepted.
pub(super) enum Trust {
    System,
    Custom(Arc<ClientConfig>),
}

impl Trust {
    pub(super) fn new(verifies: bool, roots: Option<&str>) -> Result<Self, UrlError> {
        match roots {
            _ if !verifies => {
                let builder = tls::builder();
                let anyone = Anyone(builder.crypto_provider().signature_verification_algorithms);
                let builder =
                    builder.dangerous().with_custom_certificate_verifier(Arc::new(anyone));
                Ok(Self::Custom(Arc::new(builder.with_no_client_auth())))
            }
            None | Some("system") => Ok(Self::System),
            Some(path) => {
                let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
                let found = found.map_err(|e| malformed(&format!("sslrootcert {path}: {e}")))?;
                let none = || malformed(&format!("sslrootcert {path} holds no certificate"));
                tls::trust(found).map(Self::Custom).ok_or_else(none)
            }
        }
    }

    pub(super) fn connector<'a>(&'a self, host: &'a str) -> Connector<'a> {
        Connector { trust: self, host }
    }
}

pub(super) struct Connector<'a> {
    trust: &'a Trust,
    host: &'a str,
}

impl<'a> TlsConnect<Socket> for Connector<'a> {
    type Stream = Socket;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Socket>> + Send + 'a>>;

    fn connect(self, Socket(stream): Socket) -> Self::Future {
        Box::pin(async move {
            let config = match self.trust {
                Trust::System => tls::system_trust().await?,
                Trust::Custom(config) => config.clone(),
            };
            tls::handshake(stream, self.host, config).await.map(Socket)
        })
    }
}

/// A connection, before or after the handshake, in the form that the client library wants.
pub(super) struct Socket(pub Stream);

impl TlsStream for Socket {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

/// Encrypts without asking who the server is, as libpq does under `prefer` and `require`.
/// A stricter probe would fail where the application, with the same URL, succeeds.
#[derive(Debug)]
struct Anyone(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
