//! Signals by name and number.

use std::fmt;
use std::str::FromStr;

/// A signal that can be sent to a process.
///
/// ```
/// use unwedge_driver::Signal;
///
/// assert_eq!("TERM".parse(), Ok(Signal::TERM));
/// assert_eq!("sigterm".parse(), Ok(Signal::TERM));
/// assert_eq!("15".parse(), Ok(Signal::TERM));
/// assert_eq!(Signal::TERM.to_string(), "SIGTERM");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signal(i32);

/// A [`Signal`] on a keeper's link.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Signal")]
pub(crate) struct SignalNumber(i32);

macro_rules! signals {
    ($($(#[$doc:meta])* $name:ident = $number:ident,)*; $($other:ident,)*) => {
        impl Signal {
            $($(#[$doc])* pub const $name: Self = Self(libc::$number);)*
        }

        const NAMES: &[(&str, i32)] = &[
            $((stringify!($number), libc::$number),)*
            $((stringify!($other), libc::$other),)*
        ];
    };
}

signals! {
    /// The terminal hung up. Many servers take it as a request to reload.
    HUP = SIGHUP,
    /// Interrupt, as from Ctrl-C.
    INT = SIGINT,
    /// Quit. Go and Java programs answer it with a dump of their stacks.
    QUIT = SIGQUIT,
    /// Abort, usually with a core dump.
    ABRT = SIGABRT,
    /// Kill, which cannot be caught.
    KILL = SIGKILL,
    /// The first signal whose meaning the program chooses.
    USR1 = SIGUSR1,
    /// The second signal whose meaning the program chooses.
    USR2 = SIGUSR2,
    /// A write to a pipe that has no reader.
    PIPE = SIGPIPE,
    /// An alarm clock.
    ALRM = SIGALRM,
    /// A request to end.
    TERM = SIGTERM,
    /// Continue after a stop.
    CONT = SIGCONT,
    /// Stop, which cannot be caught.
    STOP = SIGSTOP,
    /// Stop, as from Ctrl-Z.
    TSTP = SIGTSTP,
    /// The terminal's window changed size.
    WINCH = SIGWINCH,
    ;
    SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGCHLD, SIGTTIN, SIGTTOU, SIGURG, SIGXCPU, SIGXFSZ,
    SIGVTALRM, SIGPROF, SIGIO, SIGSYS,
}

/// The highest signal number.
pub(crate) const LAST: i32 = if cfg!(target_os = "linux") { 64 } else { 31 };

impl Signal {
    /// The null signal, which only checks that its target exists.
    pub(crate) const PROBE: Self = Self(0);

    /// The signal with this number on this system, if there is one.
    pub const fn from_number(number: i32) -> Option<Self> {
        if number >= 1 && number <= LAST { Some(Self(number)) } else { None }
    }

    /// Its number on this system.
    pub const fn number(self) -> i32 {
        self.0
    }
}

/// `SIGTERM`, or the bare number of a signal that has no portable name. Either parses back.
impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.iter().find(|(_, number)| *number == self.0) {
            Some((name, _)) => f.pad(name),
            None => fmt::Display::fmt(&self.0, f),
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Signal {
    type Err = ParseSignalError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        NAMES
            .iter()
            .find(|(name, _)| {
                name.eq_ignore_ascii_case(text) || name["SIG".len()..].eq_ignore_ascii_case(text)
            })
            .map(|&(_, number)| number)
            .or_else(|| text.parse().ok())
            .or_else(|| linux_number(&text.to_ascii_uppercase()))
            .and_then(Self::from_number)
            .ok_or_else(|| ParseSignalError(text.to_owned()))
    }
}

/// The number of a signal that only Linux has, such as `PWR` or `RTMIN+3`.
#[cfg(target_os = "linux")]
fn linux_number(name: &str) -> Option<i32> {
    let name = name.strip_prefix("SIG").unwrap_or(name);
    let (least, most) = (libc::SIGRTMIN(), libc::SIGRTMAX());
    let number = match name.split_at_checked("RTMIN+".len()) {
        None if name == "PWR" => return Some(libc::SIGPWR),
        None if name == "RTMIN" => least,
        None if name == "RTMAX" => most,
        Some(("RTMIN+", offset)) => least + i32::from(offset.parse::<u8>().ok()?),
        Some(("RTMAX-", offset)) => most - i32::from(offset.parse::<u8>().ok()?),
        _ => return None,
    };
    (least..=most).contains(&number).then_some(number)
}

#[cfg(not(target_os = "linux"))]
fn linux_number(_: &str) -> Option<i32> {
    None
}

/// The text names no [`Signal`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a signal; use a name such as TERM or SIGINT, or a number from 1 to {LAST}")]
pub struct ParseSignalError(String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signal_parses_back_from_its_display() {
        for signal in (1..=LAST).map(Signal) {
            assert_eq!(signal.to_string().parse(), Ok(signal));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn real_time_signals_are_named_as_kill_names_them() {
        assert_eq!("SIGRTMIN+3".parse(), Ok(Signal(libc::SIGRTMIN() + 3)));
        assert_eq!("rtmax-1".parse(), Ok(Signal(63)));
        assert_eq!("PWR".parse(), Ok(Signal(libc::SIGPWR)));
    }

    #[test]
    fn what_is_not_a_signal_is_refused_by_name() {
        for text in ["", "0", "-9", "65", "SIG", "SIG15", "TERMS", "é", "RTMIN+31", "RTMAX-40"] {
            let error = text.parse::<Signal>().unwrap_err().to_string();
            assert!(error.starts_with(&format!("{text:?} is not")), "{error}");
        }
    }
}
