//! `GET`, which must be answered with a status from 200 to 399, as for a probe of Kubernetes.

use bytes::Bytes;
use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use tokio::task::JoinSet;

use super::{Probe, Target, Test, UrlError};
use crate::client;

/// How much of the body is read for the sake of a clean close. Closing with data unread resets
/// the connection, which many servers log as an error.
const DRAINED: usize = 64 * 1024;

struct Http(Uri);

pub(super) fn parse(url: &str) -> Result<Probe, UrlError> {
    let uri = url.parse().ok().filter(|uri| client::Origin::of(uri).is_ok());
    let uri = uri.ok_or_else(|| UrlError::Malformed(client::Error::Url.to_string()))?;
    Ok(Probe::of(Http(uri)))
}

impl Target for Http {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            let request = Request::get(&self.0).body(Bytes::new())?;
            let (head, body) = client::send(request, tail).await?.into_parts();
            tail.spawn(async { drop(Limited::new(body, DRAINED).collect().await) });
            match head.status.as_u16() {
                200..400 => Ok(()),
                _ => Err(format!("it answered {}", head.status).into()),
            }
        })
    }
}
