//! How a journal is written.

use alloc::string::ToString;
use core::fmt;
use core::str::FromStr;

use super::JournalError;

/// A checkpoint costs about as much as two records for each peer, so this keeps checkpoints the
/// smaller part of a journal up to a few thousand peers.
const CHECKPOINT_EVERY: u32 = 10_000;
/// A file is read through whenever it is opened for writing, so it is kept small.
const MAX_BYTES: u64 = 8 * 1024 * 1024;

/// What a journal holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// A whole checkpoint at each verdict, step and outcome. It is read without running the core,
    /// and its cost grows with the number of peers.
    Full,
    /// Inputs and commands, with a whole checkpoint now and then. It can be verified, and replayed
    /// under other limits.
    #[default]
    Delta,
}

impl Mode {
    /// Its name in files and flags: `full` or `delta`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Delta => "delta",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Mode {
    type Err = JournalError;

    fn from_str(name: &str) -> Result<Self, JournalError> {
        let known = [Self::Full, Self::Delta].into_iter().find(|mode| mode.as_str() == name);
        known.ok_or_else(|| JournalError::UnknownMode(name.to_string()))
    }
}

/// How a journal is written. The options are checked and frozen when it is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(super) mode: Mode,
    pub(super) checkpoint_every: u32,
    pub(super) max_bytes: u64,
}

impl Options {
    /// Delta mode, with a checkpoint every 10,000 records and a new file every 8 MiB.
    pub const fn new() -> Self {
        Self { mode: Mode::Delta, checkpoint_every: CHECKPOINT_EVERY, max_bytes: MAX_BYTES }
    }

    /// What the journal holds.
    pub const fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// How many records of a delta journal come between checkpoints. It must be positive.
    pub const fn checkpoint_every(self, records: u32) -> Self {
        Self { checkpoint_every: records, ..self }
    }

    /// The size at which a new file is begun, with a checkpoint. It must be positive. A file can
    /// pass it by the records of one call, and always has room for twice its first checkpoint.
    pub const fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: bytes, ..self }
    }

    /// A reader for the file that a journal with these options is to be appended to.
    ///
    /// # Errors
    /// If an option is zero.
    #[doc(hidden)]
    pub fn reader(&self) -> Result<super::Reader, JournalError> {
        self.check().map(|()| super::Reader::new(self.mode))
    }

    pub(super) fn check(&self) -> Result<(), JournalError> {
        match self {
            Self { checkpoint_every: 0, .. } => Err(JournalError::Zero("checkpoint_every")),
            Self { max_bytes: 0, .. } => Err(JournalError::Zero("max_bytes")),
            _ => Ok(()),
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
