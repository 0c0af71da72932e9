//! libpq's `sslmode`, `sslrootcert` and `channel_binding`, on rustls.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ring::digest::{self, SHA256, SHA384, SHA512};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, ServerName, UnixTime, alg_id,
};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::{Check, UrlError, malformed};
use crate::transport::{Stream, tls};

/// Whose certificates are accepted.
pub(super) enum Trust {
    System,
    Custom(Arc<ClientConfig>),
}

impl Trust {
    pub(super) fn new(check: Check, sslrootcert: Option<&str>) -> Result<Self, UrlError> {
        let roots = match (check, sslrootcert) {
            (Check::Nothing | Check::Key, _) => RootCertStore::empty(),
            (_, None | Some("system")) => return Ok(Self::System),
            (_, Some(path)) => {
                let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
                let found = found.map_err(|e| malformed(&format!("sslrootcert {path}: {e}")))?;
                let none = || malformed(&format!("sslrootcert {path} holds no certificate"));
                tls::roots(found).ok_or_else(none)?
            }
        };
        let builder = tls::builder();
        let builder = if check == Check::Name {
            builder.with_root_certificates(roots)
        } else {
            let algorithms = builder.crypto_provider().signature_verification_algorithms;
            let verifier = Arc::new(AnyName { check, roots, algorithms });
            builder.dangerous().with_custom_certificate_verifier(verifier)
        };
        Ok(Self::Custom(Arc::new(builder.with_no_client_auth())))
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

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let config = match self.trust {
                Trust::System => tls::system_trust().await?,
                Trust::Custom(config) => config.clone(),
            };
            let stream = tls::handshake(socket.stream, self.host, config).await?;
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

/// Makes the checks that stop short of the server's name.
#[derive(Debug)]
struct AnyName {
    check: Check,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl AnyName {
    /// Where any certificate will do, a signature under it proves nothing. It is not checked then,
    /// because rustls cannot read the version 1 certificates that `openssl x509 -req` makes.
    fn signature(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.check {
            Check::Nothing => Ok(HandshakeSignatureValid::assertion()),
            _ => verify(),
        }
    }
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == Check::Chain {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(|| {
            crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signature(|| {
            crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
