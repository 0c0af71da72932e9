//! Many socket peers: how fast their frames reach the application, and how promptly their
//! silence does.
//!
//! Both sides give each peer a task that takes its decoded frames. The workers' ends are written
//! from the same thread, between turns of the runtime, so that neither side waits for its load.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc};
use unwedge_core::wire::{Channel, Frame};
use unwedge_driver::{Event, Health, Policy};

use crate::Result;
use crate::decode::written;
use crate::measure::{Scale, medians, millis, process_cpu, quantile, thread_cpu};
use crate::runtimes::Host;
use crate::table::{Row, Table, Target};

const PEERS: usize = 5_000;
const BESIDE: &str = "a task a socket, with `timeout`";
/// Longer than any round.
const PATIENCE: Duration = Duration::from_secs(120);
/// The silence that a verdict follows.
const SILENCE: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy)]
enum Side {
    Ours,
    Tasks,
}

pub fn run<H: Host>(scale: Scale, table: &mut Table) -> Result {
    let peers = scale.of(PEERS);
    for (burst, shape) in [(1, "one to a read"), (16, "16 to a read")] {
        let side = |side| move || H::run(frame_rate::<H>(side, peers, burst));
        let [[ours], [theirs]] =
            medians(scale.of(7), [&mut side(Side::Ours), &mut side(Side::Tasks)])?;
        table.add(Row {
            work: &format!("Frames of 5,000 sockets, {shape}, on {}", H::NAME),
            unit: "k/s",
            ours,
            beside: Some((BESIDE, theirs)),
            target: Target::RatioAtLeast(1.0),
        });
    }
    let shapes = [(100, "over a second", Target::AtMost(20.0)), (1, "all at once", Target::None)];
    for (batches, shape, target) in shapes {
        let side = |side| move || H::run(lateness::<H>(side, peers, scale.of(batches)));
        let [[ours], [theirs]] =
            medians(scale.of(3), [&mut side(Side::Ours), &mut side(Side::Tasks)])?;
        table.add(Row {
            work: &format!("p99 lateness of 5,000 verdicts due {shape}, on {}", H::NAME),
            unit: "ms",
            ours,
            beside: Some((BESIDE, theirs)),
            target,
        });
    }
    Ok(())
}

/// Thousands of frames for each second of CPU time, less the time that writing them takes.
async fn frame_rate<H: Host>(side: Side, peers: usize, burst: usize) -> Result<[f64; 1]> {
    let waves = 10;
    let mut crowd = Crowd::connect::<H>(side, peers, PATIENCE)?;
    let (greeting, frames) = script(burst)?;
    crowd.wave(&greeting, 1).await?;
    let (before, mut writing) = (process_cpu(), Duration::ZERO);
    for _ in 0..waves {
        writing += crowd.wave(&frames, burst).await?;
    }
    let spent = process_cpu() - before - writing;
    crowd.leave().await;
    Ok([(waves * peers * burst) as f64 / millis(spent)])
}

/// The 99th percentile of the milliseconds from a verdict's due time to its task's hearing of it.
async fn lateness<H: Host>(side: Side, peers: usize, batches: usize) -> Result<[f64; 1]> {
    let mut crowd = Crowd::connect::<H>(side, peers, SILENCE)?;
    let (greeting, _) = script(0)?;
    // Taking the connections in must be over, or it would pass for lateness of the first few.
    H::sleep(Duration::from_millis(500)).await;
    let (start, mut due) = (Instant::now(), Vec::new());
    for (batch, workers) in (1..).zip(crowd.workers.chunks_mut(peers.div_ceil(batches))) {
        for worker in workers {
            due.push(Instant::now() + SILENCE);
            worker.write_all(&greeting)?;
        }
        H::sleep((Duration::from_millis(10) * batch).saturating_sub(start.elapsed())).await;
    }
    let mut late = Vec::new();
    while late.len() < peers {
        let (peer, heard) = crowd.verdicts.recv().await.ok_or("a peer ended with no verdict")?;
        late.push(millis(heard.checked_duration_since(due[peer]).ok_or("a verdict came early")?));
    }
    crowd.leave().await;
    Ok([quantile(late, 0.99)])
}

/// A worker's Hello and first progress, and then a burst of progress.
fn script(burst: usize) -> Result<(Vec<u8>, Vec<u8>)> {
    let (mut channel, progress) = (Channel::new(), Frame::Progress(String::new()));
    channel.send(&progress)?;
    let greeting = written(&mut channel);
    (0..burst).try_for_each(|_| channel.send(&progress))?;
    Ok((greeting, written(&mut channel)))
}

/// The workers' ends, and what the application's tasks have heard from them.
struct Crowd {
    workers: Vec<UnixStream>,
    awaited: Arc<Countdown>,
    verdicts: mpsc::UnboundedReceiver<(usize, Instant)>,
}

#[derive(Default)]
struct Countdown {
    frames: AtomicUsize,
    reached: Notify,
}

/// What one peer's task reports to.
struct Application {
    peer: usize,
    awaited: Arc<Countdown>,
    verdicts: mpsc::UnboundedSender<(usize, Instant)>,
}

impl Crowd {
    fn connect<H: Host>(side: Side, peers: usize, silence: Duration) -> Result<Self> {
        let policy =
            Policy::builder().progress_timeout(silence).startup_timeout(PATIENCE).build()?;
        let supervisor = matches!(side, Side::Ours).then(H::supervisor).transpose()?;
        let (sender, verdicts) = mpsc::unbounded_channel();
        let mut crowd = Self { workers: Vec::new(), awaited: Arc::default(), verdicts };
        for peer in 0..peers {
            let (near, far) = UnixStream::pair()?;
            crowd.workers.push(far);
            let application =
                Application { peer, awaited: crowd.awaited.clone(), verdicts: sender.clone() };
            match &supervisor {
                Some(supervisor) => H::spawn(application.listen(supervisor.attach(near, &policy)?)),
                None => H::spawn(application.read::<H>(H::socket(near)?, silence)),
            }
        }
        Ok(crowd)
    }

    /// Has every worker write these frames, and waits until all have been taken. Returns the CPU
    /// time of the writing.
    async fn wave(&mut self, bytes: &[u8], frames: usize) -> Result<Duration> {
        self.awaited.frames.store(self.workers.len() * frames, Ordering::Relaxed);
        let before = thread_cpu();
        self.workers.iter_mut().try_for_each(|worker| worker.write_all(bytes))?;
        let writing = thread_cpu() - before;
        self.awaited.reached.notified().await;
        Ok(writing)
    }

    /// Hangs up, and waits for every task to end.
    async fn leave(mut self) {
        self.workers.clear();
        while self.verdicts.recv().await.is_some() {}
    }
}

impl Application {
    async fn listen(self, peer: unwedge_driver::Peer) {
        let mut events = peer.events();
        while let Some(event) = events.next().await {
            match event {
                Event::Progress(_) => self.progressed(),
                Event::Verdict { verdict, .. } if verdict.health == Health::Stuck => self.stuck(),
                _ => {}
            }
        }
    }

    async fn read<H: Host>(self, mut socket: H::Socket, silence: Duration) {
        let (mut channel, mut buffer, mut limit) = (Channel::new(), [0; 1024], PATIENCE);
        loop {
            match H::read_within(limit, &mut socket, &mut buffer).await {
                Some(Ok(length @ 1..)) => channel.receive(&buffer[..length]),
                Some(_) => return,
                None => return self.stuck(),
            }
            while let Some(frame) = channel.poll_frame().expect("the frames are valid") {
                if matches!(frame, Frame::Progress(_)) {
                    self.progressed();
                }
            }
            limit = silence;
        }
    }

    fn progressed(&self) {
        if self.awaited.frames.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.awaited.reached.notify_one();
        }
    }

    fn stuck(&self) {
        // Nobody listens only if the round has failed already.
        let _ = self.verdicts.send((self.peer, Instant::now()));
    }
}
