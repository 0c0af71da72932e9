//! Datagrams of the sd_notify(3) protocol.

use core::time::Duration;

use crate::Input;

/// What one sd_notify datagram says. Unknown keys and malformed values say nothing.
///
/// ```
/// use unwedge_core::{Input, Notification};
///
/// let notification = Notification::parse(b"STATUS=Listening\nREADY=1\n");
/// assert_eq!(notification.status(), Some("Listening"));
/// assert!(notification.inputs().eq([Input::Ready]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notification<'a> {
    ready: bool,
    reloading: bool,
    stopping: bool,
    heartbeat: bool,
    trigger: bool,
    watchdog: Option<Duration>,
    extend: Option<Duration>,
    status: Option<&'a str>,
    main_pid: Option<u32>,
}

impl<'a> Notification<'a> {
    /// The longest datagram that means anything, as in systemd.
    pub const MAX_LEN: usize = 4096;

    /// Reads a datagram.
    ///
    /// `BARRIER=1` asks only that its descriptor be closed, which the adapter does for every
    /// datagram. It may not be mixed with anything else, so such a datagram says nothing.
    pub fn parse(datagram: &'a [u8]) -> Self {
        let mut said = Self::default();
        for assignment in assignments(datagram) {
            match assignment {
                ("BARRIER", "1") => return Self::default(),
                ("READY", "1") => said.ready = true,
                ("RELOADING", "1") => said.reloading = true,
                ("STOPPING", "1") => said.stopping = true,
                ("WATCHDOG", "1") => said.heartbeat = true,
                ("WATCHDOG", "trigger") => said.trigger = true,
                ("WATCHDOG_USEC", value) => said.watchdog = said.watchdog.or(micros(value)),
                ("EXTEND_TIMEOUT_USEC", value) => said.extend = said.extend.or(micros(value)),
                ("STATUS", value) => said.status = said.status.or(Some(value)),
                ("MAINPID", value) => said.main_pid = said.main_pid.or(value.parse().ok()),
                _ => {}
            }
        }
        said
    }

    /// What to tell the [`Supervisor`](crate::Supervisor), in order.
    pub fn inputs(&self) -> impl Iterator<Item = Input> + use<> {
        // A change of state comes first, because it ends the extension of the state before.
        [
            (self.reloading && !self.stopping).then_some(Input::Reloading),
            (self.ready && !self.stopping).then_some(Input::Ready),
            self.stopping.then_some(Input::Stopping),
            self.extend.map(Input::Extend),
            self.watchdog.map(Input::Watchdog),
            self.heartbeat.then_some(Input::Heartbeat),
            self.trigger.then_some(Input::Trigger),
        ]
        .into_iter()
        .flatten()
    }

    /// The service's description of its state, for people.
    pub fn status(&self) -> Option<&'a str> {
        self.status
    }

    /// The process that the service says is now its main one. Check that it is of the service.
    pub fn main_pid(&self) -> Option<u32> {
        self.main_pid
    }
}

/// The keys and values of a datagram, in order.
pub(crate) fn assignments(datagram: &[u8]) -> impl Iterator<Item = (&str, &str)> {
    let text = datagram.strip_suffix(&[0]).unwrap_or(datagram);
    let valid = datagram.len() <= Notification::MAX_LEN && !text.contains(&0);
    let lines = if valid { text } else { &[] }.split(|byte| matches!(byte, b'\n' | b'\r'));
    lines.filter_map(|line| str::from_utf8(line).ok()?.split_once('='))
}

fn micros(value: &str) -> Option<Duration> {
    value.parse().ok().map(Duration::from_micros)
}
