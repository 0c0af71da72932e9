//! A connection, which must be accepted. The kernel does that even for a frozen server.

use http::Uri;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use super::{Probe, Target, Test, UrlError};
use crate::transport::Origin;

struct Tcp(Origin);

pub(super) fn parse(url: &str) -> Result<Probe, UrlError> {
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.path() == "/");
    let origin = uri.and_then(|uri| Origin::new(&uri, false, None));
    let wrong = || UrlError::Malformed("the URL must be tcp://HOST:PORT".into());
    Ok(Probe::of(Tcp(origin.ok_or_else(wrong)?)))
}

impl Target for Tcp {
    fn test<'a>(&'a self, _: &'a mut JoinSet<()>) -> Test<'a> {
        Box::pin(async {
            // The server may well have closed first.
            let _ = self.0.connect().await?.shutdown().await;
            Ok(())
        })
    }
}
