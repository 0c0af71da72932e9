//! Our own stdout and stderr, and what is known of the writes to them.

use std::fs::Metadata;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use rustix::fs::{Stat, fstat};

use crate::lock;

static MID_LINE: [Mutex<bool>; 2] = [const { Mutex::new(false) }; 2];
static WRITES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// For stdout and stderr: how much we have written there ourselves that no check has seen yet.
static OWN_BYTES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static ALL_OWN_BYTES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// One of a process's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    /// Descriptor 1.
    Stdout,
    /// Descriptor 2.
    Stderr,
}

impl Standard {
    /// Our own descriptor.
    pub fn fd(self) -> BorrowedFd<'static> {
        match self {
            Self::Stdout => rustix::stdio::stdout(),
            Self::Stderr => rustix::stdio::stderr(),
        }
    }

    /// A test for the regular file that it is open on, if it is on one.
    pub(crate) fn is_on_file(self) -> impl Fn(&Metadata) -> bool {
        let ours = fstat(self.fd()).ok();
        move |file| {
            let same = |it: Stat| (it.st_dev, it.st_ino) == (file.dev() as _, file.ino() as _);
            file.is_file() && ours.is_some_and(same)
        }
    }

    /// How many times output has been forwarded to it.
    pub fn writes(self) -> u64 {
        WRITES[self as usize].load(Ordering::Relaxed)
    }

    /// Whether the output that we last forwarded to it stopped in the middle of a line. No more is
    /// forwarded while this is held.
    pub fn mid_line(self) -> MutexGuard<'static, bool> {
        lock(&MID_LINE[self as usize])
    }

    pub(crate) fn note_write(self) {
        WRITES[self as usize].fetch_add(1, Ordering::Relaxed);
    }

    /// Says that this process is about to write to its file, which is not the child's output.
    pub fn expect_own_write(self, length: usize) {
        OWN_BYTES[self as usize].fetch_add(length as u64, Ordering::Relaxed);
        ALL_OWN_BYTES[self as usize].fetch_add(length as u64, Ordering::Relaxed);
    }

    /// How much we have ever written to its file ourselves.
    pub(crate) fn all_own_bytes(self) -> u64 {
        ALL_OWN_BYTES[self as usize].load(Ordering::Relaxed)
    }

    /// How many of the `grown` bytes that its file has gained are our own.
    pub(crate) fn take_own_bytes(self, grown: u64) -> u64 {
        let own = &OWN_BYTES[self as usize];
        let ours = own.load(Ordering::Relaxed).min(grown);
        own.fetch_sub(ours, Ordering::Relaxed);
        ours
    }
}
