//! Proof that a whole tree is gone, whatever ids its members had.

use std::fmt;

use tempfile::NamedTempFile;

/// A file that a fixture locks, and that stays locked while it or any fork of it lives.
///
/// It displays as the fixture's step that takes the lock.
#[derive(Debug)]
pub struct Tether(NamedTempFile);

impl Tether {
    /// A tether that nobody holds yet.
    pub fn new() -> Self {
        Self(NamedTempFile::new().expect("a temporary file"))
    }

    /// Whether no process holds it.
    pub fn is_free(&self) -> bool {
        let file = self.0.as_file();
        file.try_lock().is_ok() && file.unlock().is_ok()
    }

    /// Fails the test unless a fixture took the tether and none holds it now.
    #[track_caller]
    pub fn assert_free(&self) {
        let taken = self.0.as_file().metadata().is_ok_and(|file| file.len() > 0);
        assert!(taken, "the fixture never took its tether");
        assert!(self.is_free(), "a member of the tree has survived");
    }
}

impl Default for Tether {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for Tether {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tether {}", self.0.path().display())
    }
}
