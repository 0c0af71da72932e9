//! The routes and their bodies.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde::Serialize;
use unwedge_driver::health::Monitor;

use crate::{Readiness, Report};

/// The health routes, as a `tower::Service`. It answers `GET` and `HEAD`, and reads no body.
///
/// | Path | 200, and otherwise 503, when |
/// |---|---|
/// | `/livez`, `/healthz`, `/health` | every loop is turning |
/// | `/readyz`, `/health/ready` | also the process is serving, and no gating probe is unreachable |
#[derive(Clone, Debug)]
pub struct Endpoints {
    service: Arc<str>,
    monitor: Monitor,
    readiness: Option<Readiness>,
}

#[derive(Serialize)]
struct LiveBody<'a> {
    status: &'static str,
    service: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    wedged: Vec<&'a str>,
}

#[derive(Serialize)]
struct ReadyBody<'a> {
    status: &'static str,
    service: &'a str,
    checks: BTreeMap<&'a str, &'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
}

impl Endpoints {
    /// Reports on `monitor`, under the name `service`, with no probes.
    pub fn new(service: &str, monitor: &Monitor) -> Self {
        Self { service: service.into(), monitor: monitor.clone(), readiness: None }
    }

    /// Runs these probes for each readiness request.
    #[must_use]
    pub fn with_readiness(self, readiness: Readiness) -> Self {
        Self { readiness: Some(readiness), ..self }
    }

    /// Every path that is answered, for a router to mount.
    pub fn paths() -> impl Iterator<Item = &'static str> {
        LIVE_PATHS.into_iter().chain(READY_PATHS)
    }

    fn live(&self) -> Response<String> {
        let status = self.monitor.status();
        let alive = status.standing().is_alive();
        let wedged = status.loops().iter().filter(|each| each.is_wedged());
        let body = LiveBody {
            status: if alive { "alive" } else { "wedged" },
            service: &self.service,
            wedged: wedged.map(|each| each.name()).collect(),
        };
        verdict(alive, &body)
    }

    async fn ready(&self) -> Response<String> {
        let standing = || self.monitor.status().standing();
        let report = match &self.readiness {
            None => None,
            // No probe could change the answer, and routing needs it now.
            Some(readiness) if standing().is_draining() => Some(readiness.latest()),
            Some(readiness) => Some(readiness.check().await),
        };
        // Read after the probes, during which a drain may have begun.
        let reason = standing().unready_reason();
        let ready = reason.is_none() && report.as_ref().is_none_or(Report::is_ready);
        let checks = report.iter().flat_map(Report::checks);
        let body = ReadyBody {
            status: if ready { "ready" } else { "degraded" },
            service: &self.service,
            checks: checks.map(|(name, verdict)| (name, verdict.as_str())).collect(),
            reason,
        };
        verdict(ready, &body)
    }
}

const LIVE_PATHS: [&str; 3] = ["/livez", "/healthz", "/health"];
const READY_PATHS: [&str; 2] = ["/readyz", "/health/ready"];

impl<B> tower_service::Service<Request<B>> for Endpoints {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response<String>, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (endpoints, (head, _)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let path = head.uri.path();
            let mut response = if !Self::paths().any(|known| known == path) {
                empty(StatusCode::NOT_FOUND)
            } else if head.method != Method::GET && head.method != Method::HEAD {
                let mut refusal = empty(StatusCode::METHOD_NOT_ALLOWED);
                refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
                refusal
            } else if LIVE_PATHS.contains(&path) {
                endpoints.live()
            } else {
                endpoints.ready().await
            };
            if head.method == Method::HEAD {
                response.body_mut().clear();
            }
            Ok(response)
        })
    }
}

fn verdict(good: bool, body: &impl Serialize) -> Response<String> {
    let body = serde_json::to_string(body).expect("the body holds only strings") + "\n";
    let mut response = empty(if good { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE });
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CONTENT_LENGTH, body.len().into());
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.map(|_| body)
}

fn empty(status: StatusCode) -> Response<String> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
