//! What the journal's writer needs of the system.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}
