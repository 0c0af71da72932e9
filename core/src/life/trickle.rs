//! Small writes to a file and small reads from a pipe, told from a runtime's own plumbing.
//!
//! The kernel counts a process's bytes without saying where they went, and an idle event loop
//! reads and writes a few all the time. So each needs a second witness: the file, or the pipe.

/// What happened to one file between two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileChange {
    /// By how much it grew.
    pub grew: u64,
    /// How much the process wrote, to anything.
    pub written: u64,
    /// Whether the process has it open to append, and its position has not moved.
    pub position_stood: bool,
}

impl FileChange {
    /// The growth that is the process's own, and not another program's in a shared log.
    pub fn appended(self) -> u64 {
        if self.position_stood { 0 } else { self.grew.min(self.written) }
    }

    /// The same for a file that the process was not seen to have open. Only the amounts can show
    /// that it was the writer, so they must agree, but for what a shell passes through pipes.
    pub fn appended_unopened(self) -> u64 {
        let agree = (self.grew..=self.grew.saturating_mul(4)).contains(&self.written);
        if agree { self.grew } else { 0 }
    }
}

/// What happened to one pipe that a process may read, between two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PipeChange {
    /// How much was read, from anything, by the threads that wait for this pipe.
    pub read_by_waiters: u64,
    /// How much the whole process read, from anything.
    pub read: u64,
    /// How much lay unread in the pipe at each reading, where that could be seen.
    pub unread: Option<(u64, u64)>,
}

impl PipeChange {
    /// The bytes that the process took from the pipe.
    pub fn taken(self) -> u64 {
        // A reader that is ahead of its writer waits at an empty pipe. One that is behind never
        // waits, and leaves less in the pipe.
        let drained = self.unread.map_or(0, |(before, after)| before.saturating_sub(after));
        self.read_by_waiters.max(drained.min(self.read))
    }
}
