//! Every scene ends as it should, with reqwest on tokio and with hyper on the other two.

use std::error::Error;
use std::time::Instant;

use http_body_util::{BodyExt, Empty};
use smol::stream::Stream;
use unwedge_driver::stream::{BuiltIn, StreamEnding, StreamError, Watch, Watched};
use unwedge_driver::{Bytes, Health, Policy};
use unwedge_probes::ModelProbe;
use unwedge_tests::provider::{Catalogue, Provider, Scene, TICK, play_each};

pub fn on_tokio<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

pub fn get(url: String) -> impl Future<Output = reqwest::Result<reqwest::Response>> {
    reqwest::Client::builder().no_proxy().build().unwrap().get(url).send()
}

#[test]
fn with_reqwest_on_tokio() {
    play_each(|scene, provider| {
        on_tokio(async {
            let watch = unwedge_tokio::stream::watch(&scene.policy(TICK), scene.dialect);
            let watch = probing(watch, scene, provider);
            let sent = watch.send(get(provider.url()), reqwest::Response::bytes_stream);
            // It must be possible to spawn.
            let sent: std::pin::Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(sent);
            check(scene, provider, sent).await;
        });
    });
}

#[test]
fn with_hyper_on_smol() {
    play_each(|scene, provider| {
        let watch = unwedge_smol::stream::watch(&scene.policy(TICK), scene.dialect);
        smol::block_on(through_hyper(watch, scene, provider));
    });
}

#[test]
fn with_hyper_on_async_std() {
    play_each(|scene, provider| {
        let watch = unwedge_async_std::stream::watch(&scene.policy(TICK), scene.dialect);
        async_std::task::block_on(through_hyper(watch, scene, provider));
    });
}

#[test]
fn a_request_that_fails_is_truncated_with_its_error_as_the_source() {
    let watch = unwedge_smol::stream::watch(&Policy::default(), BuiltIn::Auto);
    let refused = async { Err::<(), _>("refused") };
    let sent = watch.send(refused, |()| smol::stream::empty::<std::io::Result<Bytes>>());
    let error = smol::block_on(sent).unwrap_err();
    assert_eq!(error.to_string(), "the stream was truncated before any content");
    assert_eq!(error.source().unwrap().to_string(), "refused");
}

#[test]
fn a_body_that_breaks_off_is_truncated_where_a_clean_close_would_complete() {
    let (seen, verdicts) = std::sync::mpsc::channel();
    let watch = unwedge_smol::stream::watch(&Policy::default(), BuiltIn::Sse)
        .on_verdict(move |verdict| seen.send(verdict.health).unwrap());
    let pieces = [Ok(Bytes::from("data: a\n\n")), Err("reset")];
    smol::block_on(async {
        let sent = watch.send(async { Ok::<_, String>(pieces) }, smol::stream::iter);
        let mut body = sent.await.unwrap();
        assert!(body.chunk().await.unwrap().is_some());
        assert_eq!(body.chunk().await.unwrap_err().ending(), StreamEnding::Truncated);
        assert!(body.chunk().await.unwrap().is_none());
    });
    assert!(verdicts.try_iter().eq([Health::Starting, Health::Healthy, Health::Dead]));
}

fn probing(watch: Watch, scene: &Scene, provider: &Provider) -> Watch {
    let ticks = if scene.catalogue == Catalogue::Frozen { 30 } else { 300 };
    let probe = ModelProbe::openai(&provider.url(), "smol").unwrap().without_key();
    watch.probe(probe).probe_timeout(TICK * ticks)
}

async fn through_hyper(watch: Watch, scene: &Scene, provider: &Provider) {
    let response = async {
        let socket = smol::net::TcpStream::connect(provider.address()).await.unwrap();
        let socket = smol_hyper::rt::FuturesIo::new(socket);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        smol::spawn(connection).detach();
        sender.send_request(hyper::Request::new(Empty::<Bytes>::new())).await
    };
    let sent = probing(watch, scene, provider).send(response, BodyExt::into_data_stream);
    check(scene, provider, sent).await;
}

async fn check<S, E>(
    scene: &Scene,
    provider: &Provider,
    sent: impl Future<Output = Result<Watched<S>, StreamError>>,
) where
    S: Stream<Item = Result<Bytes, E>>,
    E: Error + Send + Sync + 'static,
{
    let (start, mut received, mut kept) = (Instant::now(), Vec::new(), None);
    let read = async {
        let body = kept.insert(sent.await?);
        while let Some(bytes) = body.chunk().await? {
            received.extend(bytes);
        }
        Ok::<_, StreamError>(())
    };
    let error = read.await.err();
    assert!(start.elapsed() >= TICK * scene.ends_at, "it ended early");
    scene.assert_ended(error.as_ref().map(StreamError::conclusion));
    scene.assert_passed_through(&received);

    // With the body and the error still alive, and the probe not yet awaited.
    while !provider.has_hung_up() {
        assert!(start.elapsed() < TICK * 300, "the connection was left open");
        smol::Timer::after(TICK).await;
    }
    let diagnosis = match error {
        Some(mut error) => error.diagnosis().await,
        None => None,
    };
    assert_eq!(diagnosis.map(|diagnosis| diagnosis.health()), scene.health());
    assert_eq!(provider.probes().len(), usize::from(scene.health().is_some()));
}
