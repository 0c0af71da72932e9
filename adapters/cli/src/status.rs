//! How this process ends.

use std::fmt::Display;
use std::io::ErrorKind;

use unwedge_driver::{Cause, Ending, Exit, Outcome, Signal, Step};

use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Code(u8),
    /// Die of this signal, as the child did. A shell stops its loop only if it sees that.
    Raise(i32),
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);
    pub const FAILED_STREAM: Self = Self::Code(123);
    pub const REMOVED: Self = Self::Code(124);
    pub const OURS: Self = Self::Code(125);
    pub const CANNOT_EXECUTE: Self = Self::Code(126);
    pub const NOT_FOUND: Self = Self::Code(127);

    /// The status for a child that has ended, whose Terminate step sends `terminate`.
    pub fn of(outcome: &Outcome, terminate: Signal) -> Self {
        let status = match outcome.cause() {
            Cause::Exited | Cause::Cancelled => Self::of_child(outcome, terminate),
            Cause::Completed => Self::SUCCESS,
            _ => Self::REMOVED,
        };
        let failed = matches!(outcome.ending(), Some(Ending::Failed | Ending::Truncated));
        // Unwrapped, the child would have seen this error itself.
        let unwritten = outcome.output_error().is_some_and(|it| it.kind() != ErrorKind::BrokenPipe);
        match status {
            Self::SUCCESS if failed => Self::FAILED_STREAM,
            Self::SUCCESS | Self::Raise(libc::SIGPIPE) if unwritten => Self::OURS,
            // Its leftovers settled the cause before our reader stalled.
            Self::SUCCESS if outcome.output_lost() && outcome.cause() == Cause::Exited => {
                Self::OURS
            }
            _ => status,
        }
    }

    fn of_child(outcome: &Outcome, terminate: Signal) -> Self {
        let sent = |step| outcome.cause() == Cause::Cancelled && outcome.last_step() >= Some(step);
        let ours = |signal: i32| {
            (signal == terminate.number() && sent(Step::Terminate))
                || (signal == Signal::KILL.number() && sent(Step::Kill))
        };
        match outcome.exit() {
            Some(Exit::Code(code)) => Self::Code(code as u8),
            Some(Exit::Signal(signal)) if ours(signal) => Self::Code(Self::Raise(signal).code()),
            Some(Exit::Signal(signal)) => Self::Raise(signal),
            // It outlived SIGKILL, or its status was lost.
            _ => Self::OURS,
        }
    }

    /// The number that a shell shows.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Raise(signal) => 128u8.wrapping_add(signal as u8),
        }
    }

    pub fn exit(self) -> ! {
        if let Self::Raise(signal) = self {
            // This returns in PID 1, which its own signals cannot kill.
            os::signals::die_of(signal);
        }
        std::process::exit(self.code().into())
    }
}

/// Something that stops us from doing what was asked.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: Status,
}

impl Failure {
    pub fn ours(message: impl Display) -> Self {
        Self { message: message.to_string(), status: Status::OURS }
    }
}
