//! What each route answers, as a tower service and with no runtime.

use std::future::pending;
use std::time::Duration;

use futures_lite::future::block_on;
use http::Request;
use serde_json::{Value, json};
use tower_service::Service;
use unwedge_driver::health::Liveness;
use unwedge_probes::{Endpoints, Monitor, Probe, Readiness};

use crate::{eventually, patient};

fn call(endpoints: &Endpoints, method: &str, path: &str) -> (u16, Value) {
    let request = Request::builder().method(method).uri(path).body(()).unwrap();
    let response = block_on(endpoints.clone().call(request)).unwrap();
    (response.status().as_u16(), serde_json::from_str(response.body()).unwrap_or_default())
}

fn failing() -> Probe {
    Probe::from_fn(async || Err::<(), _>("down"))
}

#[test]
fn every_path_answers_get_and_head() {
    let endpoints = Endpoints::new("api", &Monitor::default());
    for path in ["/livez", "/healthz", "/health", "/readyz?verbose", "/health/ready"] {
        let (status, body) = call(&endpoints, "GET", path);
        assert_eq!((status, &body["service"]), (200, &json!("api")));
        assert_eq!(body["checks"].is_object(), path.contains("ready"));
        assert_eq!(call(&endpoints, "HEAD", path), (200, Value::Null));
        assert_eq!(call(&endpoints, "POST", path).0, 405);
    }
    assert_eq!(call(&endpoints, "GET", "/").0, 404);
}

#[test]
fn a_dependency_that_is_down_gates_only_if_required_and_never_kills() {
    let served =
        |readiness: Readiness| Endpoints::new("api", &Monitor::default()).with_readiness(readiness);
    let body =
        |status| json!({"status": status, "service": "api", "checks": {"db": "unreachable"}});
    let optional = served(Readiness::builder().optional("db", failing()).build().unwrap());
    assert_eq!(call(&optional, "GET", "/readyz"), (200, body("ready")));
    let required = served(Readiness::builder().require("db", failing()).build().unwrap());
    assert_eq!(call(&required, "GET", "/readyz"), (503, body("degraded")));
    assert_eq!(call(&required, "GET", "/livez").0, 200);
}

#[test]
fn the_handler_answers_while_the_work_loop_is_wedged() {
    let monitor = Monitor::new(Liveness::new(Duration::from_millis(50)).unwrap());
    let _never_ticked = monitor.register("jobs").unwrap();
    let endpoints = Endpoints::new("api", &monitor);
    let wedged = json!({"status": "wedged", "service": "api", "wedged": ["jobs"]});
    eventually(|| call(&endpoints, "GET", "/livez") == (503, wedged.clone()));
    assert_eq!(call(&endpoints, "GET", "/readyz").1["reason"], "wedged");
}

#[test]
fn a_drain_is_unready_without_waiting_for_a_probe() {
    let monitor = Monitor::default();
    let hangs = patient(Probe::from_fn(pending::<Result<(), String>>)).build().unwrap();
    let endpoints = Endpoints::new("api", &monitor).with_readiness(hangs);
    monitor.drain();
    let body = json!({"status": "degraded", "service": "api", "checks": {}, "reason": "draining"});
    assert_eq!(call(&endpoints, "GET", "/readyz"), (503, body));
    assert_eq!(call(&endpoints, "GET", "/livez").0, 200);
}

#[test]
fn a_drain_that_begins_during_the_probes_counts() {
    let monitor = Monitor::default();
    let drained = monitor.clone();
    let probe = Probe::from_fn(async move || {
        drained.drain();
        Ok::<_, String>(())
    });
    let endpoints = Endpoints::new("api", &monitor).with_readiness(patient(probe).build().unwrap());
    let (status, body) = call(&endpoints, "GET", "/readyz");
    assert_eq!((status, &body["checks"]["it"]), (503, &json!("ok")));
}
