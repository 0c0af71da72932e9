//! A login and `SELECT 1`.

#[cfg(feature = "tls")]
mod tls;
mod url;

use std::{env, io};

use tokio::task::JoinSet;
use tokio_postgres::config::{ChannelBinding, Config, Host, SslMode};

use super::{Probe, Target, Test, UrlError};
use crate::transport::{self, Stream};
use url::Url;

struct Postgres {
    config: Config,
    servers: Vec<(Host, u16)>,
    #[cfg(feature = "tls")]
    trust: tls::Trust,
}

/// How much of the server's certificate is checked. A probe that is stricter than libpq would
/// fail where the application, with the same URL, succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Check {
    Nothing,
    /// That the server holds its key, on which channel binding rests.
    Key,
    /// Also that a trusted root vouches for it.
    Chain,
    /// Also that it names the host.
    Name,
}

/// Reads what follows `postgres:`.
pub(super) fn parse(rest: &str) -> Result<Probe, UrlError> {
    let Url { mut config, servers, sslmode, sslrootcert } = Url::read(rest)?;
    let roots = sslrootcert.as_deref();
    let binds = config.get_channel_binding() == ChannelBinding::Require;
    let least = if binds { Check::Key } else { Check::Nothing };
    let (mode, check) = match (sslmode.as_deref(), roots) {
        (Some("disable"), _) => (SslMode::Disable, least),
        // Anybody can get a certificate from the system's roots, so only its name means anything.
        (Some("verify-full"), _)
        | (Some("verify-ca"), None)
        | (None | Some("require" | "verify-ca"), Some("system")) => (SslMode::Require, Check::Name),
        (Some("require" | "verify-ca"), Some(_)) => (SslMode::Require, Check::Chain),
        (Some("require"), None) => (SslMode::Require, least),
        (None | Some("allow" | "prefer"), _) => (SslMode::Prefer, least),
        (Some(_), _) => return Err(malformed("invalid value for option `sslmode`")),
    };
    if !cfg!(feature = "tls") && (mode == SslMode::Require || check != Check::Nothing) {
        return Err(UrlError::MissingFeature("tls"));
    }
    config.ssl_mode(mode);
    if !binds {
        config.channel_binding(ChannelBinding::Disable);
    }
    if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("unwedge");
    }
    Ok(Probe::of(Postgres {
        config,
        servers,
        #[cfg(feature = "tls")]
        trust: tls::Trust::new(check, roots)?,
    }))
}

impl Target for Postgres {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            let (stream, host) = self.connect().await?;
            let mut config = self.config.clone();
            if host.is_none() {
                // The server offers no TLS on a Unix socket, and libpq asks for none.
                config.ssl_mode(SslMode::Disable);
            }
            #[cfg(feature = "tls")]
            let (stream, tls) =
                (tls::Socket::plain(stream), self.trust.connector(host.unwrap_or_default()));
            #[cfg(not(feature = "tls"))]
            let tls = tokio_postgres::NoTls;

            let opened = config.connect_raw(stream, tls).await;
            let (client, connection) = opened.map_err(|error| describe(&error))?;
            // Once the client is dropped this says goodbye, so the server logs no lost connection.
            tail.spawn(async { drop(connection.await) });
            Ok(client.batch_execute("SELECT 1").await.map_err(|error| describe(&error))?)
        })
    }
}

impl Postgres {
    /// Connects to the first server that accepts, and gives its name unless it is a Unix socket.
    async fn connect(&self) -> io::Result<(Stream, Option<&str>)> {
        let mut result = Err(io::ErrorKind::NotFound.into());
        for (host, port) in &self.servers {
            result = match host {
                Host::Tcp(name) => {
                    transport::connect(name, *port).await.map(|stream| (stream, Some(&**name)))
                }
                #[cfg(unix)]
                Host::Unix(folder) => {
                    let socket = folder.join(format!(".s.PGSQL.{port}"));
                    let stream = tokio::net::UnixStream::connect(socket).await;
                    stream.map(|stream| (Box::new(stream) as Stream, None))
                }
            };
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

// The library's own message gives only the kind of error.
fn describe(error: &tokio_postgres::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

fn malformed(why: &str) -> UrlError {
    UrlError::Malformed(why.into())
}
