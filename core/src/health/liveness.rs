//! Liveness is loop progress: a process is alive while every heartbeat is younger than the window.
//!
//! What the loops are doing does not enter into it. One that idles, drains or removes a stuck
//! child still turns, and a restart would only make matters worse.

use core::time::Duration;

use super::{SettingError, limit};
use crate::Time;

/// Long enough for a throttled container to be scheduled, and shorter than an orchestrator's
/// usual period of 10 s.
const WINDOW: Duration = Duration::from_secs(5);
/// With a tick interval on top, this leaves 2 s of the default window to spare.
const CALL_BOUND: Duration = Duration::from_secs(2);
/// Four ticks in a row can be late before the window lapses.
const TICKS_A_WINDOW: u32 = 5;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

/// The rule by which heartbeats are judged. The default window is 5 s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Liveness {
    window: Duration,
    call_bound: Duration,
}

/// What a process says of its own work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It takes work.
    Serving,
    /// It takes no work for now: it is starting, or its child is being removed.
    NotServing,
    /// It is shutting down, and will take no work again.
    Draining,
}

/// How a process stands, its dependencies apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    alive: bool,
    phase: Phase,
}

impl Liveness {
    /// A rule with this window. The call bound is 2 s, or half the window if that is less.
    pub fn new(window: Duration) -> Result<Self, SettingError> {
        Ok(Self {
            window: limit("liveness window", window)?,
            call_bound: CALL_BOUND.min(window / 2),
        })
    }

    /// Sets the longest that a loop waits for a management call. More than half the window is
    /// refused, since a slow server could then get the process restarted.
    pub fn with_call_bound(self, bound: Duration) -> Result<Self, SettingError> {
        let window = self.window;
        if limit("call bound", bound)? > window / 2 {
            return Err(SettingError::CallBound { bound, window });
        }
        Ok(Self { window, call_bound: bound })
    }

    /// The age at which a heartbeat has lapsed.
    pub fn window(&self) -> Duration {
        self.window
    }

    /// The longest that a loop waits for a management call.
    pub fn call_bound(&self) -> Duration {
        self.call_bound
    }

    /// How often an idle loop should tick: a fifth of the window, and at least once a second.
    pub fn interval(&self) -> Duration {
        (self.window / TICKS_A_WINDOW).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)
    }

    /// Whether a heartbeat last ticked at `tick` has lapsed.
    #[doc(hidden)]
    pub fn has_lapsed(&self, now: Time, tick: Time) -> bool {
        now.since(tick) >= self.window
    }

    /// Whether a standing recorded at `stamp` still holds. Read `now` after the record: a stamp
    /// that is ahead of it then comes from some other clock, and proves nothing.
    #[doc(hidden)]
    pub fn is_current(&self, now: Time, stamp: Time) -> bool {
        stamp <= now && !self.has_lapsed(now, stamp)
    }

    /// Judges a process by the last tick of each of its loops.
    #[doc(hidden)]
    pub fn judge(
        &self,
        now: Time,
        ticks: impl IntoIterator<Item = Time>,
        phase: Phase,
    ) -> Standing {
        let alive = !ticks.into_iter().any(|tick| self.has_lapsed(now, tick));
        Standing { alive, phase }
    }
}

impl Default for Liveness {
    fn default() -> Self {
        Self { window: WINDOW, call_bound: CALL_BOUND }
    }
}

impl Standing {
    /// Whether every loop is turning.
    pub fn is_alive(&self) -> bool {
        self.alive
    }

    /// Whether it is alive and serving.
    pub fn is_ready(&self) -> bool {
        self.unready_reason().is_none()
    }

    /// Whether it is shutting down.
    pub fn is_draining(&self) -> bool {
        self.phase == Phase::Draining
    }

    /// Why it is not ready: `wedged`, `draining` or `not_serving`.
    pub fn unready_reason(&self) -> Option<&'static str> {
        match self.phase {
            _ if !self.alive => Some("wedged"),
            Phase::Draining => Some("draining"),
            Phase::NotServing => Some("not_serving"),
            Phase::Serving => None,
        }
    }
}
