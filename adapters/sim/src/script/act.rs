//! The instructions that scripts are made of.

use std::sync::Arc;

use super::speech::Piece;
use crate::fault::Fault;

pub(crate) type Program = Arc<[Act]>;

#[derive(Clone, Debug)]
pub(crate) enum Act {
    /// Sends this in place of the usual Hello, unless it has said Hello already.
    Greet(Piece),
    /// Writes a piece this many times, and waits until all of it is in the pipe.
    Say(Piece, usize),
    /// Writes the first bytes of a frame, and the rest after a delay or never.
    Split {
        frame: Piece,
        first: usize,
        rest_after: Option<u64>,
    },
    Sleep(u64),
    Compute(u64),
    AwaitWork,
    /// Starts a thread that wakes ten times a second and finds nothing to do.
    Poll,
    /// Is stopped for this long, or until SIGCONT.
    Stop(u64),
    Answer(Answers),
    Fork(Program),
    Escape,
    HangUp,
    CloseOutput,
    Exit(i32),
    /// Goes back this many acts.
    Back(usize),
    OnCancel(Program),
    OnTerminate(Program),
    IgnoreTerminate,
    /// Stops handling the dump signal, which then ends it.
    DieOfDump,
    Unkillable,
    /// Becomes another user's process, which we may not signal.
    ChangeUser,
    /// Records that what follows is this fault.
    Note(Fault),
}

/// How a worker's thread answers pings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answers {
    After(u64),
    Twice,
    /// With the number of the last ping that it did answer, or one that it makes up.
    Wrongly,
    Never,
    /// It does not even read, so it misses Cancel and our writes block.
    Deaf,
}

/// How the caller starts a peer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    pub piped_stdin: bool,
    /// It stays in the supervisor's process group.
    pub shares_group: bool,
    /// Its descendants inherit its control channel, and so hold it open.
    pub leaks_channel: bool,
    pub dump_signal: bool,
    /// Its kill mode is `Mixed`.
    pub child_first: bool,
    pub hook: Option<Program>,
    pub kill_action: Option<KillAction>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct KillAction {
    pub takes: u64,
    pub succeeds: bool,
}
