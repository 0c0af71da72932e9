//! What the journal's writer needs of the system.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::{io, thread};

use super::dispositions::AllBlocked;

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Starts a thread that takes none of the host's signals. A limit on the size of files is then an
/// error for it, where SIGXFSZ would have killed the whole process.
pub fn spawn_deaf(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let _blocked = AllBlocked::new();
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}
