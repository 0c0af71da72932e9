//! The call that wraps a response, on a runtime whose clock jumps from one wake-up to the next.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_lite::stream;
use unwedge_driver::runtime::{Readiness, Runtime, Task, Timer};
use unwedge_driver::stream::{
    Answer, BuiltIn, Finding, Judge, PROBE_TIMEOUT, PendingAnswer, ProviderProbe, StreamEnding,
    StreamError, Target, Watch,
};
use unwedge_driver::{Bytes, Limit, Policy, Time};
use unwedge_tests::provider::{Catalogue, Scene, dialect_scenes, scenes};

use crate::seconds;

const TICK: Duration = seconds(30);

#[test]
fn each_end_on_time_and_the_probe_delays_nothing() {
    for scene in scenes().into_iter().chain(dialect_scenes()) {
        let clock = Clock::default();
        let mut error = clock.run(read(&clock, &scene)).err();
        let late = clock.now().since(Time::ZERO).checked_sub(TICK * scene.ends_at);
        assert!(late.is_some_and(|late| late <= seconds(1) / 10), "{}: {late:?}", scene.name);
        scene.assert_ended(error.as_ref().map(StreamError::conclusion));

        let ended = clock.now();
        let diagnosis = error.as_mut().and_then(|error| clock.run(error.diagnosis()));
        assert_eq!(diagnosis.map(|it| it.health()), scene.health(), "{}", scene.name);
        let wait = if scene.catalogue == Catalogue::Frozen { PROBE_TIMEOUT } else { seconds(0) };
        assert_eq!(clock.now().since(ended), wait, "{}", scene.name);
    }
}

#[test]
fn the_time_that_a_caller_spends_on_the_headers_is_not_silence() {
    let (clock, policy) = (Clock::default(), Policy::builder().progress_timeout(TICK));
    let watch = Watch::on(clock.clone(), &policy.build().unwrap(), BuiltIn::OpenAiChat);
    let error = clock.run(async {
        let (status, watch) = watch.headers(async { io::Result::Ok(200) }).await.unwrap();
        assert_eq!(status, 200);
        poll_fn(|_| clock.reach(Time::ZERO + TICK * 10)).await;
        watch.body(stream::pending::<io::Result<Bytes>>()).chunk().await.unwrap_err()
    });
    assert_eq!(error.ending(), StreamEnding::Stalled);
    assert_eq!(clock.now().since(Time::ZERO).as_secs(), (TICK * 11).as_secs());
}

#[test]
fn a_loop_ends_at_the_busy_limit_unless_the_model_finds_its_way_out() {
    // A delta a second, which is the same from the hundredth until the `recovery`.
    let watch = |recovery: u64| {
        let (clock, mut second) = (Clock::default(), 0);
        let body = stream::poll_fn(|_| {
            ready!(clock.reach(Time::ZERO + seconds(second)));
            second += 1;
            let text =
                format!("{:063}.", if (100..recovery).contains(&second) { 0 } else { second });
            let line = format!(r#"{{"response":"{text}","done":{}}}"#, second == 4000);
            Poll::Ready((second <= 4000).then(|| io::Result::Ok(Bytes::from(line))))
        });
        let judge = Judge::new(BuiltIn::Auto).detect_loops(true);
        let watch = Watch::on(clock.clone(), &Policy::default(), judge);
        let end = clock.run(async {
            let mut body = watch.send(async { io::Result::Ok(()) }, |()| body).await?;
            while body.chunk().await?.is_some() {}
            Ok::<_, StreamError>(())
        });
        (end, clock.now().since(Time::ZERO).as_secs())
    };
    assert!(watch(1800).0.is_ok());

    let (end, ended_at) = watch(4000);
    let error = end.unwrap_err();
    let conclusion = error.conclusion();
    assert_eq!(
        (conclusion.verdict.limit, conclusion.loop_length),
        (Some(Limit::BusyLimit), Some(64))
    );
    assert!(error.to_string().contains("in a loop"), "{error}");
    // It takes 1 KiB of repeats to know.
    assert!((1800 + 115..1800 + 122).contains(&ended_at), "{ended_at}");
}

async fn read(clock: &Clock, scene: &Scene) -> Result<(), StreamError> {
    let mut cues = scene.cues.iter().peekable();
    let body = stream::poll_fn(|_| {
        let Some((tick, piece)) = cues.peek() else {
            return if scene.closes { Poll::Ready(None) } else { Poll::Pending };
        };
        ready!(clock.reach(Time::ZERO + TICK * *tick));
        let piece = Bytes::copy_from_slice(piece);
        cues.next();
        Poll::Ready(Some(io::Result::Ok(piece)))
    });
    let headers = poll_fn(|_| match scene.cues.is_empty() {
        true => Poll::Pending,
        false => Poll::Ready(io::Result::Ok(())),
    });
    let watch = Watch::on(clock.clone(), &scene.policy(TICK), scene.dialect);
    let shared: Arc<dyn ProviderProbe> = Arc::new(Probe(scene.catalogue));
    let mut body = watch.probe(shared).send(headers, |()| body).await?;
    let mut received = Vec::new();
    let end = loop {
        match body.chunk().await {
            Ok(Some(bytes)) => received.extend(bytes),
            end => break end.map(drop),
        }
    };
    scene.assert_passed_through(&received);
    end
}

struct Probe(Catalogue);

impl ProviderProbe for Probe {
    fn target(&self) -> Target {
        Target::new("scene", "smol")
    }

    fn ask(&self, _: Duration) -> PendingAnswer {
        let finding = match self.0 {
            Catalogue::Present => Finding::Available,
            Catalogue::Absent => Finding::Unavailable,
            Catalogue::Frozen => return Box::pin(std::future::pending()),
        };
        Box::pin(std::future::ready(Answer::new(self.target(), finding)))
    }
}

/// The time, and the earliest that anything is waiting for.
#[derive(Clone, Default)]
struct Clock(Arc<Mutex<(Time, Option<Time>)>>);

impl Clock {
    fn reach(&self, time: Time) -> Poll<()> {
        let (now, next) = &mut *self.0.lock().unwrap();
        if *now >= time {
            return Poll::Ready(());
        }
        *next = Some(next.map_or(time, |next| next.min(time)));
        Poll::Pending
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.0.lock().unwrap().1 = None;
            if let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return output;
            }
            let (now, next) = &mut *self.0.lock().unwrap();
            *now = next.expect("nothing would ever wake it");
        }
    }
}

impl Runtime for Clock {
    fn spawn(&self, _: Task) {
        panic!("a watch spawns nothing");
    }

    fn timer(&self) -> Box<dyn Timer> {
        Box::new(Alarm(self.clone(), Time::MAX))
    }

    fn now(&self) -> Time {
        self.0.lock().unwrap().0
    }

    fn watch(&self, _: OwnedFd) -> io::Result<Box<dyn Readiness>> {
        panic!("a watch has no descriptors");
    }
}

struct Alarm(Clock, Time);

impl Timer for Alarm {
    fn set(&mut self, after: Duration) {
        self.1 = self.0.now() + after;
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<()> {
        self.0.reach(self.1)
    }
}
