//! `PING`, which must be answered with `PONG`.

use std::borrow::Cow;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisError};
use tokio::task::JoinSet;

use super::{Failure, Probe, Target, Test, UrlError};
#[cfg(feature = "tls")]
use crate::transport::Trust;
use crate::transport::{self, Check, Origin, Stream};

const PORT: u16 = 6379;

struct Redis {
    address: Address,
    login: RedisConnectionInfo,
    #[cfg(feature = "tls")]
    tls: Option<Trust>,
}

enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

/// How a URL's scheme says that the server is reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    Plain,
    Tls,
    Unix,
}

/// The options after `?`, under the names that the common clients give them.
struct Query<'a>(&'a str);

impl Query<'_> {
    fn get(&self, names: &[&str]) -> Option<String> {
        let mut pairs = self.0.split('&').filter_map(|option| option.split_once('='));
        let (_, value) = pairs.find(|(name, value)| names.contains(name) && !value.is_empty())?;
        // Unlike libpq, Redis clients read a query as a form.
        Some(decode(&value.replace('+', " ")).into())
    }

    fn is(&self, names: &[&str], values: &[&str]) -> bool {
        self.get(names).is_some_and(|value| values.contains(&&*value.to_ascii_lowercase()))
    }
}

fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// Reads what follows the scheme and its colon.
pub(super) fn parse(rest: &str, scheme: Scheme) -> Result<Probe, UrlError> {
    // Without a host before it, an `@` after these ends a password that should have been encoded.
    let is_cut = rest.starts_with("//:")
        && rest.find(['?', '#']).is_some_and(|at| rest.find('@') > Some(at));
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let query = Query(query);
    let (address, login) = read(rest, scheme, &query).filter(|_| !is_cut).ok_or_else(|| {
        let form = match scheme {
            Scheme::Unix => "redis+unix://[[USER]:PASSWORD@]/PATH[?db=DB]",
            _ => "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]",
        };
        UrlError::Malformed(format!("the URL must be {form}, percent-encoded"))
    })?;

    let tls = scheme == Scheme::Tls || query.is(&["ssl", "tls"], &["true", "1", "yes", "on"]);
    let unverified = query.is(&["ssl_cert_reqs"], &["none", "cert_none"]) || fragment == "insecure";
    let check = tls.then_some(if unverified { Check::Nothing } else { Check::Name });
    if check.is_some() && !cfg!(feature = "tls") {
        return Err(UrlError::MissingFeature("tls"));
    }
    Ok(Probe::of(Redis {
        address,
        login,
        #[cfg(feature = "tls")]
        tls: (check.map(|check| Trust::new(check, query.get(&["ssl_ca_certs"]).as_deref())))
            .transpose()
            .map_err(|why| UrlError::Malformed(format!("ssl_ca_certs {why}")))?,
    }))
}

fn read(rest: &str, scheme: Scheme, query: &Query<'_>) -> Option<(Address, RedisConnectionInfo)> {
    let rest = rest.strip_prefix("//").or((scheme == Scheme::Unix).then_some(rest))?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (userinfo, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let db = path.trim_matches('/');

    let is_socket = server.is_empty() && !db.bytes().all(|byte| byte.is_ascii_digit());
    let (address, db) = if scheme == Scheme::Unix || is_socket {
        let is_path = matches!(server, "" | "localhost") && !db.is_empty();
        (is_path.then(|| Address::Unix(decode(path).into_owned().into()))?, "")
    } else {
        let host = if server.is_empty() || server.starts_with(':') { "localhost" } else { "" };
        let uri = format!("redis://{host}{server}").parse().ok()?;
        let origin = Origin::new(&uri, false, Some(PORT))?;
        (Address::Tcp(origin.host, origin.port), db)
    };

    // As for redis-cli, credentials without a colon are a password.
    let (user, password) = userinfo.split_once(':').unwrap_or(("", userinfo));
    let either = |written: &str, names| match written {
        "" => query.get(names),
        _ => Some(decode(written).into()),
    };
    let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
    if let Some(db) = either(db, &["db", "database", "virtual_host"]) {
        login = login.set_db(db.parse::<u32>().ok()?.into());
    }
    let user = either(user, &["username", "user"]);
    // A user that needs no password takes any.
    if let Some(password) =
        either(password, &["password", "pass"]).or(user.as_ref().map(|_| String::new()))
    {
        login = login.set_password(password);
    }
    if let Some(user) = user {
        login = login.set_username(user);
    }
    Some((address, login))
}

impl Redis {
    async fn connect(&self) -> std::io::Result<Stream> {
        let (host, port) = match &self.address {
            Address::Unix(path) => return transport::connect_unix(path).await,
            Address::Tcp(host, port) => (host, *port),
        };
        let stream = transport::connect(host, port).await?;
        #[cfg(feature = "tls")]
        if let Some(trust) = &self.tls {
            return Ok(Box::new(trust.handshake(stream, host).await?));
        }
        Ok(stream)
    }
}

impl Target for Redis {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            let stream = self.connect().await?;
            // The probe's timeout is the only one.
            let config = AsyncConnectionConfig::new().set_response_timeout(None);
            let opened = MultiplexedConnection::new_with_config(&self.login, stream, config).await;
            let (mut client, connection) = opened.map_err(without_detail)?;
            tail.spawn(connection);
            let reply = redis::cmd("PING").query_async::<String>(&mut client).await;
            match reply.map_err(without_detail)?.as_str() {
                "PONG" => Ok(()),
                _ => Err("it did not answer PONG".into()),
            }
        })
    }
}

// A server that does not know AUTH quotes its arguments in the error.
fn without_detail(error: RedisError) -> Failure {
    match error.code() {
        Some(code) => format!("it answered {code}").into(),
        None if error.is_io_error() => error.to_string().into(),
        None => error.category().to_owned().into(),
    }
}
