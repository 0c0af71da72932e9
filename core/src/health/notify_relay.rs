//! What a wrapper tells the service manager above it, over sd_notify.
//!
//! The manager takes the wrapper for the service, so the child's messages are passed on as the
//! wrapper's own. The manager's watchdog is fed in one of two ways. A child that sends heartbeats,
//! and that the wrapper holds to no watchdog of its own, is left to feed it. For any other child
//! the wrapper feeds it, until the child is convicted.
//!
//! A server that is judged by a probe need not know sd_notify, so the wrapper says that it is ready
//! when it first answers.
//!
//! If the wrapper may restart the child, the child's end is not that of the service. The manager
//! then never hears that it is stopping or stuck, and the wrapper feeds the watchdog through
//! its removal.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use crate::notify::assignments;
use crate::{Health, Input, Limit, Notification, PeerKind, Policy, Time};

/// However short the manager's watchdog, feeding it more often would only spin.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// Decides which datagrams go to a service manager, and when.
#[derive(Clone, Debug)]
pub struct NotifyRelay {
    /// The period of the manager's watchdog.
    period: Option<Duration>,
    next_heartbeat: Time,
    /// Whether the wrapper acts on what the child sends.
    judges: bool,
    has_own_watchdog: bool,
    observe_only: bool,
    restarts: bool,
    child_feeds: bool,
    convicted: bool,
    is_probed: bool,
    ready: bool,
    /// Whether the wrapper has yet to say that the child is ready.
    owes_ready: bool,
    stopping: bool,
}

impl NotifyRelay {
    /// For a child under `policy`, and a manager whose watchdog has this period.
    pub fn new(policy: &Policy, kind: PeerKind, period: Option<Duration>) -> Self {
        Self {
            period,
            next_heartbeat: Time::ZERO,
            judges: kind.notifies(),
            has_own_watchdog: kind.notifies() && policy.limit(Limit::Watchdog, kind).is_some(),
            observe_only: policy.is_observe_only(),
            restarts: false,
            child_feeds: false,
            convicted: false,
            is_probed: kind.is_probed(),
            ready: false,
            owes_ready: false,
            stopping: false,
        }
    }

    /// Whether another child may follow this one.
    #[must_use]
    pub fn restarts(self, restarts: bool) -> Self {
        Self { restarts, ..self }
    }

    /// Takes a datagram from the child, and returns what to pass on.
    pub fn handle_datagram(&mut self, datagram: &[u8]) -> Option<String> {
        for input in Notification::parse(datagram).inputs() {
            match input {
                Input::Ready => self.ready = true,
                Input::Stopping => self.stopping = true,
                Input::Heartbeat => self.child_feeds = !self.has_own_watchdog,
                Input::Watchdog(period) => {
                    self.period = Some(period).filter(|period| !period.is_zero());
                    self.next_heartbeat = Time::ZERO;
                }
                _ => {}
            }
        }
        // The manager will not hear that it is stopping, and so will still expect heartbeats. But
        // if the wrapper does not time the stop, only the manager's watchdog can end a hung one.
        self.child_feeds &= !(self.restarts && self.stopping && self.judges);
        let passes = |&(key, value): &(&str, &str)| match key {
            // These are about who speaks to the manager, and that is still the wrapper.
            "MAINPID" | "MAINPIDFD" | "MAINPIDFDID" | "NOTIFYACCESS" | "BARRIER" => false,
            "STOPPING" => !self.restarts,
            "WATCHDOG" if value == "trigger" => !(self.restarts && self.judges),
            "WATCHDOG" => value != "1" || !self.convicted,
            _ => true,
        };
        let lines = assignments(datagram).filter(passes).map(|(key, value)| [key, value].join("="));
        Some(lines.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }

    /// Takes a verdict on the child.
    pub fn handle_health(&mut self, health: Health) {
        if self.is_probed && !self.ready && matches!(health, Health::Healthy | Health::Idle) {
            (self.ready, self.owes_ready) = (true, true);
        }
        // To let the manager's watchdog lapse would be to act on the verdict.
        self.convicted = matches!(health, Health::Stuck | Health::Dead | Health::DeadlineExceeded)
            && !(self.observe_only || self.restarts);
    }

    /// The child is being removed. Returns what to tell the manager.
    pub fn handle_leaving(&mut self) -> Option<&'static str> {
        if self.restarts {
            self.child_feeds = false;
            return None;
        }
        // A command that never said that it was ready may be only a step of another's service.
        let untold = self.ready && !core::mem::replace(&mut self.stopping, true);
        untold.then_some("STOPPING=1")
    }

    /// Returns a message of the wrapper's own, if one is due.
    pub fn handle_timeout(&mut self, now: Time) -> Option<&'static str> {
        if core::mem::take(&mut self.owes_ready) {
            return Some("READY=1");
        }
        self.poll_timeout().filter(|due| now >= *due)?;
        self.next_heartbeat = now + (self.period? / 3).max(SHORTEST_INTERVAL);
        Some("WATCHDOG=1")
    }

    /// When [`Self::handle_timeout`] is next needed.
    pub fn poll_timeout(&self) -> Option<Time> {
        if self.owes_ready {
            return Some(Time::ZERO);
        }
        (self.period.is_some() && !self.child_feeds && !self.convicted)
            .then_some(self.next_heartbeat)
    }
}
