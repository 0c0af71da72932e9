//! `PING`, which must be answered with `PONG`.

use http::Uri;
use percent_encoding::percent_decode_str;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisError};
use tokio::task::JoinSet;

use super::{Failure, Probe, Target, Test, UrlError};
use crate::transport::Origin;

const PORT: u16 = 6379;

struct Redis {
    origin: Origin,
    login: RedisConnectionInfo,
}

pub(super) fn parse(url: &str, tls: bool) -> Result<Probe, UrlError> {
    let form = "the URL must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], percent-encoded";
    read(url, tls).map(Probe::of).ok_or_else(|| UrlError::Malformed(form.into()))
}

fn read(url: &str, tls: bool) -> Option<Redis> {
    let uri: Uri = url.parse().ok()?;
    let origin = Origin::new(&uri, tls, Some(PORT))?;
    let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
    if let db @ [_, ..] = uri.path().trim_matches('/').as_bytes() {
        login = login.set_db(str::from_utf8(db).ok()?.parse::<u32>().ok()?.into());
    }
    if let Some(userinfo) = &origin.userinfo {
        // As for redis-cli, credentials without a colon are a password.
        let (user, password) = userinfo.split_once(':').unwrap_or(("", userinfo));
        let decode = |text| percent_decode_str(text).decode_utf8().ok();
        if !user.is_empty() {
            login = login.set_username(decode(user)?);
        }
        if !userinfo.trim_matches(':').is_empty() {
            login = login.set_password(decode(password)?);
        }
    }
    Some(Redis { origin, login })
}

impl Target for Redis {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            let stream = self.origin.connect().await?;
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
