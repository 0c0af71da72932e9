//! A slow consumer is not the provider's fault.

use unwedge_driver::stream::StreamEnding;
use unwedge_tests::provider::{PROGRESS_TIMEOUT, Provider, TICK, scene};

use crate::runtimes::{get, on_tokio};

#[test]
fn the_time_for_which_the_consumer_was_away_is_discounted_in_full() {
    let scene = scene("s9_frozen");
    let provider = Provider::play(&scene);
    let away = TICK * PROGRESS_TIMEOUT * 2;
    on_tokio(async {
        let watch = unwedge_tokio::stream::watch(&scene.policy(TICK), scene.dialect);
        let sent = watch.send(get(provider.url()), reqwest::Response::bytes_stream);
        let mut body = sent.await.unwrap();
        tokio::time::sleep(away).await;
        assert!(body.chunk().await.unwrap().is_some());
        tokio::time::sleep(away).await;

        let error = body.chunk().await.unwrap_err();
        assert_eq!(error.ending(), StreamEnding::Stalled);
        let evidence = error.conclusion().verdict.evidence;
        assert!(evidence.discounted >= away * 2, "{evidence:?}");
        assert!(evidence.since_progress >= TICK * PROGRESS_TIMEOUT, "{evidence:?}");
    });
}
