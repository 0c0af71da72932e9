//! Which requests go through the proxy that the environment names, and how.

use std::net::IpAddr;

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

use super::{Error, exchange};
use crate::transport::{Origin, Stream, unbracketed};

/// The proxy for `uri` under `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.
pub(super) fn choose(uri: &Uri) -> Option<Intercept> {
    if is_nearby(uri.host()?) {
        return None;
    }
    Matcher::from_env().intercept(uri)
}

/// Connects to `proxy` itself.
pub(super) async fn connect(proxy: &Intercept) -> Result<Stream, Error> {
    let origin = Origin::of(proxy.uri())
        .map_err(|_| Error::Proxy("only http:// and https:// proxies are supported".into()))?;
    Ok(origin.connect().await?)
}

/// Asks `proxy` for a connection to `origin`.
pub(super) async fn tunnel(
    proxy: &Intercept,
    origin: &Origin,
    connections: &mut JoinSet<()>,
) -> Result<Stream, Error> {
    let target = format!("{}:{}", origin.host, origin.port);
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Bytes::new()).map_err(|_| Error::Url)?;
    let response = exchange(connect(proxy).await?, request, connections).await?;
    let status = response.status();
    if !status.is_success() {
        return Err(Error::Proxy(format!("the proxy answered {status}")));
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
}

/// Whether `host` is loopback, private or cluster-local. An egress proxy cannot reach such a host,
/// and its answer would be taken for the host's.
fn is_nearby(host: &str) -> bool {
    const LOCAL_DOMAINS: [&str; 4] = ["localhost", "local", "internal", "svc"];

    match unbracketed(host).parse().map(|ip: IpAddr| ip.to_canonical()) {
        Ok(IpAddr::V4(ip)) => {
            // 100.64.0.0/10, from which several cluster networks number their pods.
            let shared = matches!(ip.octets(), [100, 64..=127, ..]);
            ip.is_loopback()
                || ip.is_unspecified()
                || ip.is_private()
                || ip.is_link_local()
                || shared
        }
        Ok(IpAddr::V6(ip)) => {
            ip.is_loopback()
                || ip.is_unspecified()
                || ip.is_unique_local()
                || ip.is_unicast_link_local()
        }
        // A name without a dot is a Compose or Kubernetes service.
        Err(_) => host
            .trim_end_matches('.')
            .rsplit_once('.')
            .is_none_or(|(_, last)| LOCAL_DOMAINS.iter().any(|d| d.eq_ignore_ascii_case(last))),
    }
}

#[cfg(test)]
mod tests {
    use super::is_nearby;

    #[test]
    fn loopback_private_and_cluster_local_hosts_bypass_the_proxy() {
        let hosts = "localhost LOCALHOST. app.localhost 127.0.0.1 127.8.0.1 0.0.0.0 [::1] \
            10.1.2.3 172.16.0.1 172.31.255.1 192.168.1.1 169.254.0.7 100.64.0.1 [fd00::1] \
            [fe80::1] [::ffff:10.0.0.1] redis api.prod.svc api.prod.svc.cluster.local. \
            host.docker.internal";
        for host in hosts.split_whitespace() {
            assert!(is_nearby(host), "{host}");
        }
    }

    #[test]
    fn other_hosts_do_not() {
        let hosts = "example.com localhost.example.com svc.example.com 10.example.com \
            example.notlocal 172.32.0.1 100.128.0.1 203.0.113.7 [2001:db8::1]";
        for host in hosts.split_whitespace() {
            assert!(!is_nearby(host), "{host}");
        }
    }
}
