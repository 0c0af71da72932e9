//! A loop's proof that it is turning.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use futures_timer::Delay;
use unwedge_core::Time;

use super::Monitor;
use crate::now;

/// The heartbeat of one loop, from [`Monitor::register`].
///
/// Tick it from the loop itself, never from a timer beside it. A heartbeat that is dropped stays
/// registered and lapses, so that a loop that panicked or returned early is noticed; a loop that
/// ends on purpose calls [`retire`](Self::retire).
#[derive(Debug)]
pub struct Heartbeat {
    pub(super) last_tick: Arc<AtomicU64>,
    pub(super) monitor: Monitor,
}

/// A call outlasted [`Heartbeat::bounded`], and was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call did not finish within {0:?}")]
pub struct CallTimedOut(Duration);

impl Heartbeat {
    /// Records that the loop has turned: a clock reading and one atomic store.
    pub fn tick(&self) {
        self.last_tick.store(now().as_nanos(), Ordering::Relaxed);
    }

    /// The longest that the loop should wait for work before it ticks again.
    pub fn interval(&self) -> Duration {
        self.monitor.liveness().interval()
    }

    /// Awaits a management call, such as renewing a lease, for no longer than the call bound
    /// (2 s). It ticks before and after, so a slow server cannot starve the heartbeat however
    /// many calls the loop makes. Works on any executor.
    pub async fn bounded<F: IntoFuture>(&self, call: F) -> Result<F::Output, CallTimedOut> {
        let bound = self.monitor.liveness().call_bound();
        let mut call = pin!(call.into_future());
        let mut timer = Delay::new(bound);
        self.tick();
        let result = poll_fn(|cx| match call.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => Pin::new(&mut timer).poll(cx).map(|()| Err(CallTimedOut(bound))),
        })
        .await;
        self.tick();
        result
    }

    /// Ends the loop on purpose: the process no longer depends on it to be alive.
    pub fn retire(self) {
        self.monitor.remove(&self.last_tick);
    }

    /// Ticks on the loop's own clock, which may be simulated, and says when to tick next.
    pub(crate) fn tick_at(&self, now: Time) -> Time {
        self.last_tick.store(now.as_nanos(), Ordering::Relaxed);
        now + self.interval()
    }
}
