//! Recording one frame of progress, for one of many peers taken at random.

use std::hint::black_box;
use std::time::Duration;

use futures_lite::future::poll_once;
use tokio::time::Instant;
use tokio_util::time::DelayQueue;
use unwedge_core::{Input, Time};

use crate::measure::{Scale, medians, nanos_each};
use crate::runtimes::Tokio;
use crate::table::{Row, Table, Target};
use crate::{Result, heap, memory};

const TIMEOUT: Duration = Duration::from_secs(120);
/// Between frames that are given their time, and do not read it.
const TICK: u64 = 1_000;

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let (mut ours, mut theirs, mut bare) = (0, Instant::now() + TIMEOUT, 0);
    let next = |nanos: &mut u64| {
        *nanos += black_box(TICK);
        Time::from_nanos(*nanos)
    };
    let tick = || {
        theirs += Duration::from_nanos(black_box(TICK));
        theirs
    };
    let work = "A progress frame, 100k peers, no clock read";
    compare(scale, table, work, || next(&mut ours), tick, || next(&mut bare))?;
    let (work, now) = ("A progress frame, 100k peers, one clock read", unwedge_driver::now);
    compare(scale, table, work, now, || Instant::now() + TIMEOUT, now)
}

/// Each side gets its time in the form that it takes: an instant, or for the timers a deadline.
fn compare(
    scale: Scale,
    table: &mut Table,
    work: &str,
    mut our_clock: impl FnMut() -> Time,
    mut deadline: impl FnMut() -> Instant,
    mut bare_clock: impl FnMut() -> Time,
) -> Result {
    let peers = scale.of(100_000);
    let order = shuffled(peers);
    let passes = 5;
    let frames = peers * passes;

    // Every side finds its own key for the peer at hand, as it would beside a connection.
    let mut ids = Vec::new();
    let mut supervisor = memory::healthy(peers, our_clock(), |id| ids.push(id))?;
    let ids: Vec<_> = order.iter().map(|&peer| ids[peer]).collect();
    let mut feed = || {
        for &id in (0..passes).flat_map(|_| &ids) {
            supervisor.handle(our_clock(), id, Input::Progress);
        }
        black_box(&mut supervisor);
    };
    let count = heap::Count::begin();
    feed();
    let allocations = count.allocations() / frames as f64;

    let runtime = Tokio::runtime()?;
    let _context = runtime.enter();
    let start = deadline();
    let (mut sleeps, mut queue, mut keys) = (Vec::new(), DelayQueue::new(), Vec::new());
    for peer in 0..peers {
        let mut sleep = Box::pin(tokio::time::sleep_until(start));
        runtime.block_on(poll_once(&mut sleep));
        sleeps.push(Some(sleep));
        keys.push(queue.insert_at(peer, start));
    }
    let mut sleeps: Vec<_> = order.iter().filter_map(|&peer| sleeps[peer].take()).collect();
    let keys: Vec<_> = order.iter().map(|&peer| keys[peer]).collect();
    let deadline = std::cell::RefCell::new(deadline);
    let mut stamps = vec![Time::ZERO; peers];

    let [[ours], [sleep], [delay_queue], [bare]] = medians(
        scale.of(21),
        [
            &mut || nanos_each(frames, &mut feed),
            &mut || {
                let deadline = &mut *deadline.borrow_mut();
                nanos_each(frames, || {
                    for _ in 0..passes {
                        sleeps.iter_mut().for_each(|sleep| sleep.as_mut().reset(deadline()));
                    }
                })
            },
            &mut || {
                let deadline = &mut *deadline.borrow_mut();
                nanos_each(frames, || {
                    (0..passes).flat_map(|_| &keys).for_each(|key| queue.reset_at(key, deadline()));
                })
            },
            &mut || {
                nanos_each(frames, || {
                    (0..passes).flat_map(|_| &order).for_each(|&peer| stamps[peer] = bare_clock());
                    black_box(&mut stamps);
                })
            },
        ],
    )?;

    let timer = match sleep < delay_queue {
        true => ("`Sleep::reset`, the faster timer", sleep),
        false => ("`DelayQueue::reset_at`, the faster timer", delay_queue),
    };
    for (beside, most) in [(timer, 1.0 / 3.0), (("a store to a `Vec<u64>`", bare), 2.0)] {
        let target = Target::RatioAtMost(most);
        table.add(Row { work, unit: "ns", ours, beside: Some(beside), target });
    }
    let target = Target::AtMost(0.0);
    table.add(Row { work, unit: "allocations", ours: allocations, beside: None, target });
    Ok(())
}

/// The numbers below `count`, in an order that is always the same and that no prefetcher follows.
fn shuffled(count: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    order
}
