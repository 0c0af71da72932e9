//! The HTTP/1.1 client under the HTTP probe and the model probes.
//!
//! Each request has a connection of its own, since a pooled one would say nothing of whether the
//! server accepts new ones. Redirects are not followed, so a key never goes to another host.

mod proxy;

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::task::JoinSet;

pub(crate) use crate::transport::Origin;
use crate::transport::{self, Stream};

/// Why a request got no response. No message holds a header, a password, a path or a query.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the URL must be http://HOST or https://HOST, with a port of at most 65535")]
    Url,
    #[error("{0}")]
    Proxy(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Http(#[from] hyper::Error),
}

/// Sends `request`, whose URI is absolute, from the background thread, and returns once the
/// response's head is in. The connection lasts as long as `connections`.
pub(crate) async fn send(
    mut request: Request<Bytes>,
    connections: &mut JoinSet<()>,
) -> Result<Response<Incoming>, Error> {
    let uri = request.uri().clone();
    let origin = Origin::of(&uri)?;
    let path = uri.path_and_query().map_or("", |path| path.as_str());
    let mut target = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    add_default_headers(&mut request, &origin)?;

    let stream = match proxy::choose(&uri) {
        None => origin.connect().await?,
        Some(proxy) if origin.tls => {
            let tunnel = proxy::tunnel(&proxy, &origin, connections).await?;
            transport::secure(tunnel, &origin.host).await?
        }
        Some(proxy) => {
            target = format!("http://{}{target}", origin.authority);
            if let Some(credentials) = proxy.basic_auth() {
                let headers = request.headers_mut();
                headers.insert(PROXY_AUTHORIZATION, credentials.clone());
            }
            proxy::connect(&proxy).await?
        }
    };
    *request.uri_mut() = target.parse().map_err(|_| Error::Url)?;
    exchange(stream, request, connections).await
}

impl Origin {
    /// Where an absolute `http` or `https` URI points.
    pub(crate) fn of(uri: &Uri) -> Result<Origin, Error> {
        let origin = match uri.scheme_str() {
            Some("http") => Origin::new(uri, false, Some(80)),
            Some("https") => Origin::new(uri, true, Some(443)),
            _ => None,
        };
        origin.ok_or(Error::Url)
    }
}

fn add_default_headers(request: &mut Request<Bytes>, origin: &Origin) -> Result<(), Error> {
    const AGENT: &str = concat!("unwedge/", env!("CARGO_PKG_VERSION"));

    let value = |text: &str| HeaderValue::from_str(text).map_err(|_| Error::Url);
    let headers = request.headers_mut();
    headers.entry(HOST).or_insert(value(&origin.authority)?);
    headers.entry(USER_AGENT).or_insert(value(AGENT)?);
    if let Some(userinfo) = &origin.userinfo {
        let mut pair: Vec<u8> = percent_decode_str(userinfo).collect();
        if !userinfo.contains(':') {
            pair.push(b':');
        }
        let mut basic = value(&format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
        basic.set_sensitive(true);
        headers.entry(AUTHORIZATION).or_insert(basic);
    }
    Ok(())
}

async fn exchange(
    stream: Stream,
    request: Request<Bytes>,
    connections: &mut JoinSet<()>,
) -> Result<Response<Incoming>, Error> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // The connection's error reaches us through the response or its body.
    connections.spawn(async { drop(connection.with_upgrades().await) });
    Ok(sender.send_request(request.map(Full::new)).await?)
}
