//! A login and `SELECT 1`.

mod conninfo;
mod options;
mod passfile;
mod server;
#[cfg(feature = "tls")]
mod tls;

use std::path::PathBuf;
use std::{env, io};

use tokio::task::JoinSet;
use tokio_postgres::config::{ChannelBinding, Config, SslMode};

use super::{Probe, Target, Test, UrlError};
#[cfg(feature = "tls")]
use crate::transport::Trust;
use crate::transport::{Check, Stream};
use options::Options;
use server::Server;

struct Postgres {
    /// The login and the session. It has no hosts.
    config: Config,
    servers: Vec<Server>,
    /// Where to look for the password, if none was given.
    passfile: Option<PathBuf>,
    #[cfg(feature = "tls")]
    trust: Trust,
}

/// Reads what follows `postgres:`.
pub(super) fn parse(rest: &str) -> Result<Probe, UrlError> {
    probe(&Options::new(conninfo::from_url(rest)?)?)
}

/// Reads `host=db user=app`.
pub(super) fn parse_keywords(text: &str) -> Result<Probe, UrlError> {
    probe(&Options::new(conninfo::from_keywords(text)?)?)
}

fn probe(options: &Options) -> Result<Probe, UrlError> {
    let binds = match options.text("channelbinding")? {
        None | Some("disable" | "prefer") => false,
        Some("require") => true,
        Some(_) => return Err(malformed("invalid value for option `channel_binding`")),
    };
    let (mode, check) = security(options, if binds { Check::Key } else { Check::Nothing })?;
    if !cfg!(feature = "tls") && (mode == SslMode::Require || check != Check::Nothing) {
        return Err(UrlError::MissingFeature("tls"));
    }

    let mut config = Config::new();
    config
        .ssl_mode(mode)
        .channel_binding(if binds { ChannelBinding::Require } else { ChannelBinding::Disable })
        .application_name(options.text("applicationname")?.unwrap_or("unwedge"));
    if let Some(user) = options.text("user")? {
        config.user(user);
    }
    if let Some(dbname) = options.text("dbname")? {
        config.dbname(dbname);
    }
    if let Some(session) = options.text("options")? {
        config.options(session);
    }
    let mut passfile = options.text("passfile")?.map(PathBuf::from);
    passfile = passfile.or_else(|| Some(env::home_dir()?.join(".pgpass")));
    if let Some(password) = options.password() {
        config.password(password);
        passfile = None;
    }
    Ok(Probe::of(Postgres {
        config,
        servers: Server::all(options)?,
        passfile,
        #[cfg(feature = "tls")]
        trust: Trust::new(check, options.text("sslrootcert")?.filter(|roots| *roots != "system"))
            .map_err(|why| malformed(&format!("sslrootcert {why}")))?,
    }))
}

/// Whether TLS is used, and how much is checked, which is at least `least`.
fn security(options: &Options, least: Check) -> Result<(SslMode, Check), UrlError> {
    let mode = match (options.text("sslaccept")?, options.text("sslmode")?) {
        // Prisma's way to ask for verification.
        (Some("strict"), None | Some("prefer" | "require")) => Some("verify-full"),
        (None | Some("strict" | "accept_invalid_certs"), mode) => mode,
        _ => return Err(malformed("invalid value for option `sslaccept`")),
    };
    Ok(match (mode, options.text("sslrootcert")?) {
        (Some("disable"), _) => (SslMode::Disable, least),
        // Anybody can get a certificate from the system's roots, so only its name means anything.
        (Some("verify-full"), _)
        | (Some("verify-ca"), None)
        | (None | Some("require" | "verify-ca"), Some("system")) => (SslMode::Require, Check::Name),
        (Some("require" | "verify-ca"), Some(_)) => (SslMode::Require, Check::Chain),
        // The second is node-postgres's.
        (Some("require"), None) | (Some("no-verify"), _) => (SslMode::Require, least),
        (None | Some("allow" | "prefer"), _) => (SslMode::Prefer, least),
        (Some(_), _) => return Err(malformed("invalid value for option `sslmode`")),
    })
}

impl Target for Postgres {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            let (stream, server) = self.connect().await?;
            let mut config = self.config.clone();
            if server.is_unix() {
                // The server offers no TLS on a Unix socket, and libpq asks for none.
                config.ssl_mode(SslMode::Disable);
            }
            if let Some(password) = self.filed_password(server, tail).await {
                config.password(password);
            }
            #[cfg(feature = "tls")]
            let (stream, tls) = (
                tls::Socket::plain(stream),
                tls::Connector { trust: &self.trust, host: &server.host },
            );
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
    /// Connects to the first server that accepts.
    async fn connect(&self) -> io::Result<(Stream, &Server)> {
        let mut result = Err(io::ErrorKind::NotFound.into());
        for server in &self.servers {
            result = server.connect().await.map(|stream| (stream, server));
            if result.is_ok() {
                break;
            }
        }
        result
    }

    /// The file is read for each attempt, because a sidecar may rotate the password in it.
    async fn filed_password(&self, server: &Server, tail: &mut JoinSet<()>) -> Option<Vec<u8>> {
        let (path, config, server) = (self.passfile.clone()?, self.config.clone(), server.clone());
        let look_up = move || {
            let user = config.get_user().map(String::from).or_else(|| whoami::username().ok())?;
            let (port, dbname) = (server.port.to_string(), config.get_dbname().unwrap_or(&user));
            passfile::look_up(&path, [server.passfile_host(), &port, dbname, &user])
        };
        super::blocking(tail, move || Ok(look_up())).await.ok()?
    }
}

// The library's own message gives only the kind of error.
fn describe(error: &tokio_postgres::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

fn malformed(why: &str) -> UrlError {
    UrlError::Malformed(why.into())
}
