//! The application's own probes, however they behave.

use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::Duration;

use futures_lite::future::block_on;
use unwedge_probes::{Probe, Readiness};

use crate::{PATIENCE, eventually, patient, verdict};

fn passing() -> Probe {
    Probe::from_fn(async || Ok::<_, String>(()))
}

#[test]
fn one_that_hangs_blocks_or_panics_fails_alone() {
    let blocks = async || {
        sleep(Duration::from_secs(5));
        Ok::<_, String>(())
    };
    let readiness = Readiness::builder()
        .optional("hangs", Probe::from_fn(pending::<Result<(), String>>))
        .optional("blocks", Probe::from_fn(blocks))
        .optional("panics", Probe::from_fn(async || -> Result<(), String> { panic!("on purpose") }))
        .require("fine", passing())
        .require("absent", Probe::not_configured())
        .build()
        .unwrap();
    let report = block_on(readiness.check());
    let verdicts: Vec<_> = report.checks().map(|(_, verdict)| verdict.as_str()).collect();
    assert_eq!(verdicts, ["unreachable", "unreachable", "unreachable", "ok", "not_configured"]);
    assert!(report.is_ready());
}

#[test]
fn one_that_hung_is_dropped_and_tried_again() {
    let attempts = AtomicUsize::new(0);
    let hangs_once = async move || match attempts.fetch_add(1, SeqCst) {
        0 => pending().await,
        _ => Ok::<_, String>(()),
    };
    let builder = patient(Probe::from_fn(hangs_once));
    let readiness = builder.probe_timeout(Duration::from_millis(300)).build().unwrap();
    assert_eq!(verdict(&readiness), "unreachable");
    eventually(|| verdict(&readiness) == "ok");
}

#[tokio::test]
async fn one_made_under_tokio_spawns_on_that_runtime() {
    let here = std::thread::current().id();
    let probe = Probe::from_fn(async move || {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let there = tokio::spawn(async { std::thread::current().id() }).await.unwrap();
        if there == here { Ok(()) } else { Err("another runtime") }
    });
    assert!(patient(probe).build().unwrap().check().await.is_ready());
}

#[test]
fn each_loss_and_return_is_told_once_and_refresh_follows() {
    let up = Arc::new(AtomicBool::new(false));
    let seen = up.clone();
    let probe = Probe::from_fn(async move || seen.load(SeqCst).then_some(()).ok_or("it is down"));
    let (tell, told) = mpsc::channel();
    let builder = patient(probe).on_change(move |change| tell.send(change.to_string()).unwrap());
    let readiness = builder.build().unwrap();
    assert_eq!([verdict(&readiness), verdict(&readiness)], ["unreachable"; 2]);
    assert!(!readiness.refresh());
    up.store(true, SeqCst);
    eventually(|| readiness.refresh());

    assert_eq!(told.recv_timeout(PATIENCE).unwrap(), "`it` is unreachable: it is down");
    assert_eq!(told.recv_timeout(PATIENCE).unwrap(), "`it` is reachable again");
    drop(readiness);
    assert_eq!(told.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_repeated_name_is_refused() {
    let refusal = patient(passing()).optional("it", passing()).build().unwrap_err();
    assert_eq!(refusal.to_string(), "the name `it` is used twice");
}
