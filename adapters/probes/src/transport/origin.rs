//! The server that a URL names.

use std::io;

use http::Uri;

use super::Stream;

/// A server, and the credentials for it. Not `Debug`, so that these cannot be logged.
pub(crate) struct Origin {
    pub tls: bool,
    pub host: String,
    pub port: u16,
    /// The host and port as they were written.
    pub authority: String,
    /// `user:password`, still percent-encoded.
    pub userinfo: Option<String>,
}

impl Origin {
    /// Takes `uri` apart, unless it lacks a host or a valid port.
    pub(crate) fn new(uri: &Uri, tls: bool, default_port: Option<u16>) -> Option<Self> {
        let whole = uri.authority()?;
        let (userinfo, authority) = match whole.as_str().rsplit_once('@') {
            Some((userinfo, authority)) => (Some(userinfo), authority),
            None => (None, whole.as_str()),
        };
        let host = Some(whole.host()).filter(|host| !host.is_empty())?;
        let port = if authority == host { default_port } else { whole.port_u16() };
        Some(Self {
            tls,
            host: host.into(),
            port: port.filter(|port| *port != 0)?,
            authority: authority.into(),
            userinfo: userinfo.map(Into::into),
        })
    }

    pub(crate) async fn connect(&self) -> io::Result<Stream> {
        let stream = super::connect(&self.host, self.port).await?;
        if self.tls { super::secure(stream, &self.host).await } else { Ok(stream) }
    }
}
