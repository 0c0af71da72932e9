//! Which certificates a probe accepts, where its URL has a say in that.

use std::io;
use std::sync::Arc;

use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::{Check, Stream, tls};

/// Whose certificates are accepted.
pub(crate) enum Trust {
    System,
    Custom(Arc<ClientConfig>),
}

impl Trust {
    /// `roots` is a PEM file, and without one the system's roots are used. An error is about it.
    pub(crate) fn new(check: Check, roots: Option<&str>) -> Result<Self, String> {
        let roots = match (check, roots) {
            (Check::Nothing | Check::Key, _) => RootCertStore::empty(),
            (_, None) => return Ok(Self::System),
            (_, Some(path)) => {
                let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
                let found = found.map_err(|e| format!("{path}: {e}"))?;
                let none = || format!("{path} holds no certificate");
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

    /// Starts TLS on `stream` with the server `host`.
    pub(crate) async fn handshake(
        &self,
        stream: Stream,
        host: &str,
    ) -> io::Result<TlsStream<Stream>> {
        let config = match self {
            Self::System => tls::system_trust().await?,
            Self::Custom(config) => config.clone(),
        };
        tls::handshake(stream, host, config).await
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
