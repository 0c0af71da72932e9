//! A child's sd_notify socket, and the service manager that its messages are passed on to.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fmt};

use unwedge_core::health::NotifyRelay;
use unwedge_core::{Health, Input, Notification, PeerKind, Policy, Time};

use crate::engine::{Context, Flow};
use crate::process::Process;
use crate::sys::{Datagram, ManagerSocket, OwnedHandle, Pipe};
use crate::{Event, lock};

/// How many datagrams are read in one turn. The kernel queues about ten, or 512 under systemd.
const DATAGRAMS: usize = 512;
/// How many datagrams may wait for a manager that is not reading.
const MOST_UNSENT: usize = 256;
/// A datagram socket does not say when its receiver has room again.
const RETRY: Duration = Duration::from_millis(20);

/// The period that a child last gave our manager's watchdog, which outlasts that child.
static PERIOD_PASSED_ON: Mutex<Option<Duration>> = Mutex::new(None);

pub(crate) struct Notifications {
    pub socket: Box<dyn Pipe>,
    /// Whether the child is judged by what it sends. If not, that is only passed on.
    pub judged: bool,
    pub manager: Option<Manager>,
}

impl Notifications {
    pub fn read(
        &mut self,
        process: &mut dyn Process,
        cx: &mut Context<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        // One byte more than the limit, so that a datagram that was cut short is seen to be.
        let buffer = &mut scratch[..=Notification::MAX_LEN];
        for _ in 0..DATAGRAMS {
            // The descriptors close at the end of this round, which is what a barrier waits for.
            let Datagram { length, sender, fds } = match self.socket.receive(buffer) {
                Ok(datagram) => datagram,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Flow::Drained,
                Err(_) => break,
            };
            if sender.is_some_and(|sender| sender == 0 || !process.may_include(sender)) {
                continue;
            }
            let notification = Notification::parse(&buffer[..length]);
            if let Some(pid) = notification.main_pid() {
                process.set_main(pid);
            }
            if let Some(manager) = &mut self.manager {
                manager.pass_on(&buffer[..length], fds, cx.now);
            }
            if let Some(status) = notification.status() {
                cx.emit(Event::Status(status.into()));
            }
            if notification.inputs().any(|input| input == Input::Stopping) {
                cx.emit(Event::Stopping);
            }
            notification.inputs().filter(|_| self.judged).for_each(|input| cx.tell(input));
        }
        Flow::More
    }
}

/// The service manager that started this process, as the environment describes it.
pub struct Manager {
    socket: ManagerSocket,
    relay: NotifyRelay,
    unsent: VecDeque<(String, Vec<OwnedHandle>)>,
    retry_at: Time,
}

impl Manager {
    /// The manager, if there is one. With `restarts`, another child may follow this one.
    pub fn inherited(policy: &Policy, kind: PeerKind, restarts: bool) -> Option<Self> {
        let socket = ManagerSocket::open(env::var_os("NOTIFY_SOCKET")?)?;
        let relay = NotifyRelay::new(policy, kind, inherited_watchdog()).restarts(restarts);
        Some(Self { socket, relay, unsent: VecDeque::new(), retry_at: Time::ZERO })
    }

    /// When [`Self::flush`] is next needed.
    pub fn alarm(&self) -> Option<Time> {
        if self.unsent.is_empty() { self.relay.poll_timeout() } else { Some(self.retry_at) }
    }

    pub(crate) fn handle_health(&mut self, health: Health) {
        self.relay.handle_health(health);
    }

    pub(crate) fn handle_leaving(&mut self, now: Time) {
        self.unsent.extend(self.relay.handle_leaving().map(|text| (text.into(), Vec::new())));
        self.flush(now);
    }

    /// Sends what is due, and what the manager had no room for.
    pub fn flush(&mut self, now: Time) {
        if self.unsent.is_empty() {
            self.unsent.extend(self.relay.handle_timeout(now).map(|it| (it.into(), Vec::new())));
        }
        while let Some((text, fds)) = self.unsent.front() {
            match self.socket.send(text.as_bytes(), fds) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // Unwrapped, the child's message would have been lost in the same way.
                _ => drop(self.unsent.pop_front()),
            }
        }
        self.retry_at = now + RETRY;
    }

    fn pass_on(&mut self, datagram: &[u8], fds: Vec<OwnedHandle>, now: Time) {
        let Some(text) = self.relay.handle_datagram(datagram) else { return };
        for input in Notification::parse(datagram).inputs() {
            if let Input::Watchdog(period) = input {
                *lock(&PERIOD_PASSED_ON) = Some(period);
            }
        }
        if self.unsent.len() >= MOST_UNSENT {
            // The manager waits for READY=1, and later messages supersede the others.
            let oldest = self.unsent.iter().position(|(text, _)| !text.contains("READY=1"));
            self.unsent.remove(oldest.unwrap_or(0));
        }
        self.unsent.push_back((text, fds));
        self.flush(now);
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").field("relay", &self.relay).finish_non_exhaustive()
    }
}

/// Whether this variable of ours holds our own id, as a service manager sets several.
pub(super) fn names_us(variable: &str) -> bool {
    env::var(variable).is_ok_and(|pid| pid.parse() == Ok(std::process::id()))
}

/// The period of a watchdog that is meant for this process.
pub(super) fn inherited_watchdog() -> Option<Duration> {
    if let Some(period) = *lock(&PERIOD_PASSED_ON) {
        return Some(period).filter(|period| !period.is_zero());
    }
    let ours = env::var_os("WATCHDOG_PID").is_none() || names_us("WATCHDOG_PID");
    let micros = env::var("WATCHDOG_USEC").ok()?.parse().ok();
    micros.filter(|&micros| ours && micros > 0).map(Duration::from_micros)
}
