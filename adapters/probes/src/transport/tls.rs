//! TLS through rustls.

use std::io;
use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

use super::{Stream, unbracketed};

/// Starts TLS on `stream` with the server `host`.
pub(crate) async fn handshake(
    stream: Stream,
    host: &str,
    config: Arc<ClientConfig>,
) -> io::Result<TlsStream<Stream>> {
    let name = ServerName::try_from(unbracketed(host).to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(config)
        .connect(name, stream)
        .await
        .map_err(|error| io::Error::new(error.kind(), format!("TLS failed: {error}")))
}

/// Trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
pub(crate) async fn system_trust() -> io::Result<Arc<ClientConfig>> {
    static CONFIG: OnceCell<Arc<ClientConfig>> = OnceCell::const_new();

    let load = || async {
        let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await?;
        let roots = roots(found.certs).ok_or_else(|| {
            io::Error::other("no root certificates; install ca-certificates or set SSL_CERT_FILE")
        })?;
        Ok(Arc::new(builder().with_root_certificates(roots).with_no_client_auth()))
    };
    CONFIG.get_or_try_init(load).await.cloned()
}

/// Those of `certificates` that are usable as roots, if any is.
pub(crate) fn roots(certificates: Vec<CertificateDer<'_>>) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let (usable, _) = roots.add_parsable_certificates(certificates);
    (usable > 0).then_some(roots)
}

// The provider is named so that the host program's own choice is neither needed nor disturbed.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is far lighter to build than aws-lc"
)]
pub(crate) fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
}
