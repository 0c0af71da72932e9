//! A connection URL, read as libpq reads it.
//!
//! The client library's own reading adds the `host` and `port` options to the address that they
//! should replace, takes an `@` in an option for the end of the login, and knows nothing of
//! certificates.

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Config, Host};

use super::{UrlError, describe, malformed};

const PORT: u16 = 5432;
const FORM: &str = "the URL must be postgres://[USER[:PASSWORD]@]HOST[:PORT][/DB], percent-encoded";

/// Options by which an application tunes its own pool or session, as does any that starts with
/// `pool`. Others that we do not know are refused, since one may be a misspelt `sslmode`.
const IGNORED: [&str; 15] = [
    "client_encoding",
    "connection_limit",
    "currentSchema",
    "fallback_application_name",
    "keepalives_count",
    "lock_timeout",
    "pgbouncer",
    "schema",
    "search_path",
    "socket_timeout",
    "sslnegotiation",
    "statement_cache_size",
    "statement_timeout",
    "target_session_attrs",
    "timezone",
];

/// Not `Debug`, so that the password cannot be logged.
pub(super) struct Url {
    /// The login and the session. Its hosts and ports are not used.
    pub config: Config,
    pub servers: Vec<(Host, u16)>,
    pub sslmode: Option<String>,
    pub sslrootcert: Option<String>,
}

impl Url {
    /// Reads what follows `postgres:`.
    pub(super) fn read(rest: &str) -> Result<Self, UrlError> {
        let rest = rest.strip_prefix("//").ok_or_else(|| malformed(FORM))?;
        let in_query = |at: usize| rest[..at].contains('/') && rest[..at].contains('?');
        let login_end = rest.find('@').filter(|at| !in_query(*at)).map_or(0, |at| at + 1);
        let (login, rest) = rest.split_at(login_end);
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if place.contains('@') {
            return Err(malformed(FORM));
        }

        let mut plain = format!("postgres://{login}{place}?");
        let (mut hosts, mut ports, mut sslmode, mut sslrootcert) = (None, None, None, None);
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').ok_or_else(|| malformed(FORM))?;
            let decoded = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match key {
                "host" => hosts = decoded,
                "port" => ports = decoded,
                "sslmode" => sslmode = decoded,
                "sslrootcert" => sslrootcert = decoded,
                "hostaddr" => return Err(malformed("the option `hostaddr` is not supported")),
                _ if is_ignored(key) => {}
                _ => plain.extend([&option.replace('@', "%40"), "&"]),
            }
        }
        let config = plain.parse().map_err(|error| malformed(&describe(&error)))?;
        let servers = servers(&config, hosts.as_deref(), ports.as_deref())?;
        Ok(Self { config, servers, sslmode, sslrootcert })
    }
}

fn is_ignored(key: &str) -> bool {
    key.starts_with("pool") || IGNORED.iter().any(|known| known.eq_ignore_ascii_case(key))
}

/// Pairs each host with its port. The options, which are lists, replace what `config` has.
fn servers(
    config: &Config,
    hosts: Option<&str>,
    ports: Option<&str>,
) -> Result<Vec<(Host, u16)>, UrlError> {
    let mut options = Config::new();
    for host in hosts.iter().flat_map(|list| list.split(',')) {
        options.host(host);
    }
    for port in ports.iter().flat_map(|list| list.split(',')) {
        let port = if port.is_empty() { Ok(PORT) } else { port.parse() };
        options.port(port.map_err(|_| malformed("invalid value for option `port`"))?);
    }
    let hosts = if hosts.is_some() { &options } else { config }.get_hosts();
    let ports = if ports.is_some() { &options } else { config }.get_ports();
    if hosts.is_empty() || hosts.contains(&Host::Tcp(String::new())) {
        return Err(malformed("the URL names no host"));
    }
    let port = |index: usize| *ports.get(index).or(ports.last()).unwrap_or(&PORT);
    Ok(hosts.iter().enumerate().map(|(index, host)| (host.clone(), port(index))).collect())
}
