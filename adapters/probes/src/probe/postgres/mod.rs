//! A login and `SELECT 1`.

#[cfg(feature = "tls")]
mod tls;

use std::{env, io};

use percent_encoding::percent_decode_str;
use tokio::task::JoinSet;
use tokio_postgres::config::{ChannelBinding, Config, Host, SslMode};

use super::{Probe, Target, Test, UrlError};
use crate::transport::{self, Stream};

const PORT: u16 = 5432;

struct Postgres {
    config: Config,
    #[cfg(feature = "tls")]
    trust: tls::Trust,
}

/// Reads what follows `postgres:`.
pub(super) fn parse(rest: &str) -> Result<Probe, UrlError> {
    if !rest.starts_with("//") || rest.matches('@').count() > 1 {
        let form = "postgres://[USER[:PASSWORD]@]HOST[:PORT][/DB], percent-encoded";
        return Err(malformed(&format!("the URL must be {form}")));
    }
    // The client library knows three of libpq's modes, and nothing of certificates.
    let (rest, mode) = take_option(rest, "sslmode");
    let (rest, roots) = take_option(&rest, "sslrootcert");
    let mut config: Config =
        format!("postgres:{rest}").parse().map_err(|error| malformed(&describe(&error)))?;
    let (ssl_mode, verifies) = match mode.as_deref() {
        Some("disable") => (SslMode::Disable, false),
        None if roots.as_deref() == Some("system") => (SslMode::Require, true),
        None | Some("allow" | "prefer") => (SslMode::Prefer, false),
        Some("require") => (SslMode::Require, roots.is_some()),
        Some("verify-ca" | "verify-full") => (SslMode::Require, true),
        Some(_) => return Err(malformed("invalid value for option `sslmode`")),
    };
    config.ssl_mode(ssl_mode);

    if !cfg!(feature = "tls") && (verifies || ssl_mode == SslMode::Require) {
        return Err(UrlError::MissingFeature("tls"));
    }
    if config.get_channel_binding() == ChannelBinding::Require {
        return Err(malformed("channel_binding=require is not supported; use sslmode=verify-full"));
    }
    if config.get_hosts().is_empty() {
        return Err(malformed("the URL names no host"));
    }
    if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("unwedge");
    }
    Ok(Probe::of(Postgres {
        config,
        #[cfg(feature = "tls")]
        trust: tls::Trust::new(verifies, roots.as_deref())?,
    }))
}

impl Target for Postgres {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            #[cfg_attr(not(feature = "tls"), expect(unused_variables))]
            let (stream, host) = self.connect().await?;
            #[cfg(feature = "tls")]
            let (stream, tls) = (tls::Socket(stream), self.trust.connector(host));
            #[cfg(not(feature = "tls"))]
            let tls = tokio_postgres::NoTls;

            let opened = self.config.connect_raw(stream, tls).await;
            let (client, connection) = opened.map_err(|error| describe(&error))?;
            // Once the client is dropped this says goodbye, so the server logs no lost connection.
            tail.spawn(async { drop(connection.await) });
            Ok(client.batch_execute("SELECT 1").await.map_err(|error| describe(&error))?)
        })
    }
}

impl Postgres {
    /// Connects to the first host that accepts.
    async fn connect(&self) -> io::Result<(Stream, &str)> {
        let ports = self.config.get_ports();
        let mut result = Err(io::ErrorKind::NotFound.into());
        for (index, host) in self.config.get_hosts().iter().enumerate() {
            let port = *ports.get(index).or(ports.last()).unwrap_or(&PORT);
            result = match host {
                Host::Tcp(name) => transport::connect(name, port).await.map(|s| (s, name.as_str())),
                #[cfg(unix)]
                Host::Unix(folder) => {
                    let socket = folder.join(format!(".s.PGSQL.{port}"));
                    let stream = tokio::net::UnixStream::connect(socket).await;
                    stream.map(|stream| (Box::new(stream) as Stream, "localhost"))
                }
            };
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

/// `url` without the query option `key`, and that option's value.
fn take_option(url: &str, key: &str) -> (String, Option<String>) {
    let after_login = url.find('@').unwrap_or(0);
    let Some(mark) = url[after_login..].find('?') else {
        return (url.into(), None);
    };
    let (base, query) = url.split_at(after_login + mark + 1);
    let value = |option: &str| {
        let value = option.strip_prefix(key)?.strip_prefix('=')?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    };
    let others: Vec<_> = query.split('&').filter(|option| value(option).is_none()).collect();
    (format!("{base}{}", others.join("&")), query.rsplit('&').find_map(value))
}

// The library's own message gives only the kind of error.
fn describe(error: &tokio_postgres::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

fn malformed(why: &str) -> UrlError {
    UrlError::Malformed(why.into())
}
