//! The health routes beside an axum application's own, with a work loop and a drain.
//!
//! ```text
//! cargo run -p unwedge-probes --example axum
//! curl -i localhost:3000/readyz
//! ```

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};
use unwedge_driver::health::Heartbeat;
use unwedge_probes::{Endpoints, Monitor, Probe, Readiness};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let monitor = Monitor::default();
    let (jobs, queue) = mpsc::channel(64);
    tokio::spawn(work(queue, monitor.register("jobs")?));

    // Stands for a pool of database connections.
    let pool = Arc::new(Semaphore::new(4));
    let readiness = Readiness::builder()
        .require("pool", Probe::from_fn(async move || pool.acquire().await.map(drop)))
        .build()?;
    let endpoints = Endpoints::new("example", &monitor).with_readiness(readiness);

    let submit = async move || if jobs.try_send(()).is_ok() { "queued\n" } else { "busy\n" };
    let mut app = Router::new().route("/", get(submit));
    for path in Endpoints::paths() {
        app = app.route_service(path, endpoints.clone());
    }

    let mut terminate = signal(SignalKind::terminate())?;
    let drained = async move {
        terminate.recv().await;
        monitor.drain();
        // Requests keep coming until the load balancer has seen that we are unready.
        sleep(Duration::from_secs(3)).await;
    };
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    Ok(axum::serve(listener, app).with_graceful_shutdown(drained).await?)
}

/// Ticks whether or not there is work, so that idle is alive and only a wedge is not.
async fn work(mut queue: mpsc::Receiver<()>, heartbeat: Heartbeat) {
    loop {
        heartbeat.tick();
        match timeout(heartbeat.interval(), queue.recv()).await {
            Ok(Some(())) => println!("did a job"),
            Ok(None) => return heartbeat.retire(),
            Err(_idle) => {}
        }
    }
}
