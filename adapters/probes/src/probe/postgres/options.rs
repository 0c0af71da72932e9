//! Which options of a connection string are used, which are ignored and which are refused.
//!
//! Frameworks add options without end, nearly all for their own pools and sessions, so one that we
//! do not know is ignored. That is not safe if it is about security, or is a misspelt `sslmode`.

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;

use super::conninfo::Pairs;
use super::server::with_port;
use super::{UrlError, malformed};

/// The options that are used, with the variable that libpq reads where one is left out. Here and
/// below, a name is spelt as [`canonical`] gives it.
const USED: [(&str, Option<&str>); 13] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("dbname", Some("PGDATABASE")),
    ("options", None),
    ("applicationname", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslaccept", None),
    ("channelbinding", Some("PGCHANNELBINDING")),
];

/// The values of `sslmode`, from the least strict.
const MODES: [&str; 7] =
    ["disable", "allow", "prefer", "no-verify", "require", "verify-ca", "verify-full"];

/// An option with one of these in its name is about security or the login.
const SENSITIVE: [&str; 13] = [
    "ssl", "tls", "gss", "auth", "cert", "crypt", "verif", "secur", "channel", "peer", "scram",
    "pass", "service",
];

/// Not `Debug`, so that the password cannot be logged.
pub(super) struct Options(HashMap<&'static str, Vec<u8>>);

impl Options {
    pub(super) fn new(pairs: Pairs) -> Result<Self, UrlError> {
        let mut options = Self(HashMap::new());
        for (written, value) in pairs {
            options.add(&written, value)?;
        }
        options.0.retain(|_, value| !value.is_empty());
        for (name, variable) in USED {
            let value = variable.and_then(env::var_os).filter(|value| !value.is_empty());
            if let Some(value) = value.filter(|value| options.heeds(name, value)) {
                options.0.entry(name).or_insert(value.into_encoded_bytes());
            }
        }
        Ok(options)
    }

    fn add(&mut self, written: &str, mut value: Vec<u8>) -> Result<(), UrlError> {
        let name = canonical(written);
        let text = String::from_utf8_lossy(&value).to_ascii_lowercase();
        if let Some((name, _)) = USED.iter().find(|(used, _)| *used == name) {
            // SQLAlchemy lists servers as `host=a:1&host=b:2`.
            if let Ok(Some(earlier)) = self.text("host")
                && *name == "host"
                && [earlier.rsplit(',').next().unwrap_or(earlier), &text]
                    .map(with_port)
                    .iter()
                    .all(Option::is_some)
            {
                value = [earlier.as_bytes(), b",", &value].concat();
            }
            self.0.insert(name, value);
        } else if matches!(&*name, "ssl" | "requiressl") {
            let invalid = || malformed(&format!("invalid value for option `{written}`"));
            let mode = mode_of_switch(&name, &text).ok_or_else(invalid)?;
            // It may ask for more than an earlier `sslmode` did, and never for less.
            if self.text("sslmode")?.is_none_or(|earlier| strictness(earlier) < strictness(mode)) {
                self.0.insert("sslmode", mode.into());
            }
        } else if !text.is_empty() && !can_ignore(&name, &text) {
            return Err(malformed(&format!(
                "the option `{written}` is not supported, and to ignore it could weaken security; \
                 leave it out of the probe's URL, or probe tcp://HOST:PORT"
            )));
        }
        Ok(())
    }

    /// libpq does without roots that are missing, unless it must verify the server.
    fn heeds(&self, name: &str, variable: &OsStr) -> bool {
        name != "sslrootcert"
            || variable == "system"
            || Path::new(variable).exists()
            || self.0.get("sslmode").is_some_and(|mode| mode.starts_with(b"verify"))
    }

    /// An option's value, unless it is missing or empty.
    pub(super) fn text(&self, name: &str) -> Result<Option<&str>, UrlError> {
        let text = self.0.get(name).map(|value| str::from_utf8(value));
        text.transpose().map_err(|_| malformed(&format!("the option `{name}` is not UTF-8")))
    }

    pub(super) fn password(&self) -> Option<&[u8]> {
        self.0.get("password").map(Vec::as_slice)
    }
}

/// One name for `sslrootcert`, `ssl-root-cert`, `sslRootCert` and the other clients' words for it.
fn canonical(written: &str) -> String {
    let name = written.to_ascii_lowercase().replace(['_', '-'], "");
    match &*name {
        "database" => "dbname".into(),
        "username" => "user".into(),
        "socketdir" => "host".into(),
        "sslca" => "sslrootcert".into(),
        _ => name,
    }
}

/// The `sslmode` that a value of `ssl` stands for. libpq itself reads `ssl=true` as `require`.
fn mode_of_switch(name: &str, value: &str) -> Option<&'static str> {
    match value {
        "true" | "1" | "on" | "yes" => Some("require"),
        "false" | "0" | "off" | "no" => Some(if name == "ssl" { "disable" } else { "prefer" }),
        _ => MODES.into_iter().find(|mode| *mode == value),
    }
}

/// An invalid mode ranks highest, so that it stays and is refused.
fn strictness(mode: &str) -> usize {
    MODES.iter().position(|known| *known == mode).unwrap_or(MODES.len())
}

fn can_ignore(name: &str, value: &str) -> bool {
    match name {
        "gssencmode" => matches!(value, "disable" | "prefer"),
        "sslcertmode" => matches!(value, "disable" | "allow"),
        // rustls speaks nothing older than TLS 1.2.
        "sslminprotocolversion" => matches!(value, "tlsv1" | "tlsv1.1" | "tlsv1.2"),
        "sslfactory" => value.ends_with(".nonvalidatingfactory"),
        "gssdelegation"
        | "gsslib"
        | "sslcompression"
        | "sslkeylogfile"
        | "sslnegotiation"
        | "sslmaxprotocolversion"
        | "sslpassword"
        | "sslsni" => true,
        _ if name.starts_with("pool") || name.ends_with("timeout") => true,
        _ => !SENSITIVE.iter().any(|word| name.contains(word)) && !is_nearly_sslmode(name),
    }
}

/// `slmode`, `slsmode` and the like: a slip in the first three letters of `sslmode`.
fn is_nearly_sslmode(name: &str) -> bool {
    name.strip_suffix("mode").is_some_and(|start| start.len() <= 4 && start.contains(['s', 'l']))
}
