//! A connection string in either of libpq's forms, taken apart into its options.
//!
//! The client library's own reading adds the `host` and `port` options to the address that they
//! should replace, takes an `@` in an option for the end of the login, and refuses most options.

use percent_encoding::percent_decode_str;

use super::{UrlError, malformed};

const URL_FORM: &str =
    "the URL must be postgres://[USER[:PASSWORD]@]HOST[:PORT][/DB], percent-encoded";
const KEYWORD_FORM: &str =
    "a connection string must be NAME=VALUE NAME=VALUE, with a value that has spaces in '…'";

/// Each option's name and value, in order. A password need not be UTF-8.
pub(super) type Pairs = Vec<(String, Vec<u8>)>;

/// Reads what follows `postgres:`.
pub(super) fn from_url(rest: &str) -> Result<Pairs, UrlError> {
    let rest = rest.strip_prefix("//").ok_or_else(|| malformed(URL_FORM))?;
    let in_query = |at: usize| rest[..at].contains('/') && rest[..at].contains('?');
    let (login, rest) = match rest.find('@').filter(|at| !in_query(*at)) {
        Some(at) => (&rest[..at], &rest[at + 1..]),
        None => ("", rest),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    if place.contains('@') {
        return Err(malformed(URL_FORM));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (servers, dbname) = place.split_once('/').unwrap_or((place, ""));
    let servers: Option<(Vec<_>, Vec<_>)> = servers.split(',').map(host_and_port).collect();
    let (hosts, ports) = servers.ok_or_else(|| malformed(URL_FORM))?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    let options = query.split('&').filter(|option| !option.is_empty());
    (parts.into_iter().map(Some).chain(options.map(|option| option.split_once('='))))
        .map(|pair| {
            let (name, value) = pair.ok_or_else(|| malformed(URL_FORM))?;
            let name = percent_decode_str(name).decode_utf8_lossy();
            Ok((name.into(), percent_decode_str(value).collect()))
        })
        .collect()
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Some(server.split_once(':').unwrap_or((server, "")));
    };
    let (host, rest) = bracketed.split_once(']')?;
    Some((host, if rest.is_empty() { rest } else { rest.strip_prefix(':')? }))
}

/// Reads `host=db user='my app'`.
pub(super) fn from_keywords(mut text: &str) -> Result<Pairs, UrlError> {
    let mut pairs = Pairs::new();
    while !text.trim().is_empty() {
        let pair = text.split_once('=').and_then(|(name, rest)| {
            let name = Some(name.trim()).filter(|name| is_name(name))?;
            Some((name, keyword_value(rest.trim_start())?))
        });
        let (name, (value, rest)) = pair.ok_or_else(|| malformed(KEYWORD_FORM))?;
        // .NET's form, which would otherwise be read as one long value and never be ready.
        if pairs.is_empty() && name != "password" && value.contains(';') && value.contains('=') {
            return Err(malformed(KEYWORD_FORM));
        }
        pairs.push((name.into(), value.into()));
        text = rest;
    }
    Ok(pairs)
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The value that `text` opens with, and what follows it.
fn keyword_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let (mut characters, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    loop {
        match characters.next() {
            None if quoted.is_some() => return None,
            None => break,
            Some('\\') => value.extend(characters.next()),
            Some('\'') if quoted.is_some() => break,
            Some(space) if space.is_ascii_whitespace() && quoted.is_none() => break,
            Some(character) => value.push(character),
        }
    }
    Some((value, characters.as_str()))
}
