//! Why a journal is refused.

use alloc::string::String;

use crate::checkpoint::VERSION;
use crate::checkpoint::codec::Flaw;

/// Why a journal could not be read, written or converted. Offsets count bytes from the start of
/// the file to the start of a record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// The file is something else.
    #[error("it is not an unwedge journal")]
    NotAJournal,
    /// The journal has no checkpoint to restore.
    #[error("the journal holds no checkpoint")]
    Empty,
    /// A record has changed since it was written, or makes no sense.
    #[error("the journal is damaged at byte {offset}: {reason}")]
    #[non_exhaustive]
    Damaged {
        /// Where the record begins. Everything before it is good.
        offset: u64,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The journal has this version, which is newer than this release.
    #[error("the journal has format version {0}, and this release reads up to {VERSION}")]
    Version(u32),
    /// A record uses something that a newer release added.
    #[error(
        "the journal needs a newer release: at byte {offset} it has an unknown {what}, \
         number {number}"
    )]
    #[non_exhaustive]
    Unknown {
        /// Where the record begins.
        offset: u64,
        /// What sort of thing it is, such as `input`.
        what: &'static str,
        /// Its number in the format.
        number: u32,
    },
    /// No mode has this name.
    #[error("the journal mode {0:?} is unknown: this release has full and delta")]
    UnknownMode(String),
    /// Full mode met delta data.
    #[error(
        "the journal has delta data at byte {offset}, which full mode refuses; use delta mode, or \
         convert it with `unwedge journal convert --to full IN OUT`"
    )]
    #[non_exhaustive]
    DeltaData {
        /// Where the first delta record begins.
        offset: u64,
    },
    /// This release decides otherwise than the record, so the state after that point is unknown.
    #[error("this release does not make the decisions recorded at byte {offset}")]
    #[non_exhaustive]
    Diverged {
        /// Where the record begins.
        offset: u64,
    },
    /// The option with this name is zero.
    #[error("the journal's {0} must be more than zero")]
    Zero(&'static str),
    /// The option with this name cannot change while the journal is open.
    #[error("the journal's {0} was frozen when it was opened; close it and open it again")]
    Frozen(&'static str),
}

impl JournalError {
    pub(super) fn at(offset: u64, flaw: Flaw) -> Self {
        match flaw {
            Flaw::Malformed(reason) => Self::Damaged { offset, reason },
            Flaw::Unknown(what, number) => Self::Unknown { offset, what, number },
            Flaw::Version(version) => Self::Version(version),
            Flaw::Mode(name) => Self::UnknownMode(name),
        }
    }
}
