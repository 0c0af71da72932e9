//! The servers that a connection string names.

use std::io;
use std::net::IpAddr;
use std::path::Path;

use super::options::Options;
use super::{UrlError, malformed};
use crate::transport::{self, Stream};

const PORT: u16 = 5432;
/// libpq has its folder built in: the first in Linux distributions, and the second elsewhere.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// Where to connect, if the host is only to be verified.
    address: Option<String>,
    pub port: u16,
}

impl Server {
    /// Pairs each host with its address and port. Each of the three options is a list.
    pub(super) fn all(options: &Options) -> Result<Vec<Self>, UrlError> {
        let list = |name| Ok(options.text(name)?.unwrap_or_default().split(',').collect());
        let (hosts, addresses, ports): (Vec<_>, Vec<_>, Vec<_>) =
            (list("host")?, list("hostaddr")?, list("port")?);
        let invalid = |name| malformed(&format!("invalid value for option `{name}`"));

        let mut servers = Vec::new();
        for index in 0..hosts.len().max(addresses.len()) {
            let address = addresses.get(index).copied().filter(|address| !address.is_empty());
            if address.is_some_and(|address| address.parse::<IpAddr>().is_err()) {
                return Err(invalid("hostaddr"));
            }
            let host = hosts.get(index).copied().filter(|host| !host.is_empty()).or(address);
            let port = match ports.get(index).or(ports.last()) {
                None | Some(&"") => PORT,
                Some(port) => port.parse().map_err(|_| invalid("port"))?,
            };
            let (host, port) =
                host.and_then(with_port).map_or((host, port), |(host, port)| (Some(host), port));
            let server =
                |host: &str| Self { host: host.into(), address: address.map(Into::into), port };
            match host {
                Some(host) => servers.push(server(host)),
                None => servers.extend(SOCKET_FOLDERS.map(server)),
            }
        }
        Ok(servers)
    }

    pub(super) fn is_unix(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }

    /// Its host as a password file spells it.
    pub(super) fn passfile_host(&self) -> &str {
        if SOCKET_FOLDERS.contains(&&*self.host) { "localhost" } else { &self.host }
    }

    pub(super) async fn connect(&self) -> io::Result<Stream> {
        if self.is_unix() {
            let socket = Path::new(&self.host).join(format!(".s.PGSQL.{}", self.port));
            return transport::connect_unix(&socket).await;
        }
        transport::connect(self.address.as_ref().unwrap_or(&self.host), self.port).await
    }
}

/// The two parts of a host that is written `name:port`.
pub(super) fn with_port(host: &str) -> Option<(&str, u16)> {
    let (name, port) = host.split_once(':').filter(|_| !host.starts_with('/'))?;
    Some((name, port.parse().ok()?))
}
