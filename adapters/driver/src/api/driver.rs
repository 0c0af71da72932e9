//! The loop, as a future.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use unwedge_core::Time;

use super::runtime::{Readiness, Runtime, Timer};
use crate::engine::{Loop, Next};

/// After this many turns in one poll, the runtime's other tasks get theirs.
const TURNS_A_POLL: usize = 4;

/// The future that does a supervisor's work.
///
/// It ends when its [`Supervisor`](crate::Supervisor) has been dropped and its last peer has ended.
/// **Dropping it sooner kills and reaps every peer**, which blocks for as long as they take to
/// die, up to about 3 s.
#[must_use = "a supervisor does nothing unless its driver is polled"]
pub struct Driver {
    engine: Option<Loop>,
    readiness: Box<dyn Readiness>,
    timer: Box<dyn Timer>,
    set_for: Option<Time>,
}

impl Driver {
    pub(crate) fn new(engine: Loop, runtime: &impl Runtime) -> io::Result<Self> {
        let readiness = runtime.watch(engine.reactor()?.descriptor()?)?;
        Ok(Self { engine: Some(engine), readiness, timer: runtime.timer(), set_for: None })
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let Some(engine) = &mut this.engine else { return Poll::Ready(()) };
        for _ in 0..TURNS_A_POLL {
            // Readiness is taken before the turn that drains it, so that no edge is missed. Only
            // `Pending` registers the waker, so `Ready` is followed by a second try.
            let mut readable = this.readiness.poll_readable(cx);
            if matches!(readable, Poll::Ready(Ok(()))) {
                readable = this.readiness.poll_readable(cx);
            }
            let next = match readable {
                Poll::Pending => engine.turn(cx.waker()),
                Poll::Ready(Ok(())) => match engine.turn(cx.waker()) {
                    Next::Done => Next::Done,
                    _ => Next::Again,
                },
                Poll::Ready(Err(error)) => {
                    tracing::error!(%error, "the runtime can no longer watch the supervisor");
                    Next::Done
                }
            };
            let wake_at = match next {
                Next::Again => break,
                Next::Sleep(wake_at) => wake_at,
                Next::Done => {
                    this.engine = None;
                    return Poll::Ready(());
                }
            };
            // A timer that is set too early is left alone, so a busy loop seldom touches it.
            if let Some(time) = wake_at.filter(|time| this.set_for.is_none_or(|set| *time < set)) {
                let sleep = engine.until(time);
                if sleep.is_zero() {
                    continue;
                }
                this.timer.set(sleep);
                this.set_for = Some(time);
            }
            if this.set_for.is_none() || this.timer.poll(cx).is_pending() {
                return Poll::Pending;
            }
            this.set_for = None;
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("engine", &self.engine).finish_non_exhaustive()
    }
}
