//! What went wrong with a journal's file.

use std::io;
use std::path::{Path, PathBuf};

use unwedge_core::journal::JournalError;

/// What went wrong with a journal, and which file it was.
#[derive(Debug, thiserror::Error)]
#[error("{}: {kind}", path.display())]
pub struct Error {
    path: PathBuf,
    kind: ErrorKind,
}

impl Error {
    pub(super) fn new(path: &Path, kind: impl Into<ErrorKind>) -> Self {
        Self { path: path.into(), kind: kind.into() }
    }

    /// The journal's path, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// What went wrong with a journal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Its contents or its options were refused.
    #[error(transparent)]
    Refused(#[from] JournalError),
    /// Another supervisor is writing it.
    #[error("another supervisor is writing this journal; give each a file of its own")]
    InUse,
    /// It is a device, a pipe or a folder.
    #[error("a journal must be a regular file")]
    NotAFile,
    /// Rotation would replace this file, which is not this journal's to replace.
    #[error("rotation would replace {}, which belongs to something else; move it away", .0.display())]
    InTheWay(PathBuf),
    /// The disk did not keep up, so records were dropped or are still waiting.
    #[error("the disk did not keep up, so records are missing")]
    Behind,
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error.kind {
            ErrorKind::Io(error) => error.kind(),
            ErrorKind::Refused(_) => io::ErrorKind::InvalidData,
            ErrorKind::InUse => io::ErrorKind::ResourceBusy,
            ErrorKind::NotAFile => io::ErrorKind::InvalidInput,
            ErrorKind::InTheWay(_) => io::ErrorKind::AlreadyExists,
            ErrorKind::Behind => io::ErrorKind::TimedOut,
        };
        Self::new(kind, error)
    }
}
