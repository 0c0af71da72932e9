//! Moving output from a child's pipe to one of ours without copying it.
//!
//! The loop must not wait for the destination, and the thread that does wait must not touch the
//! child's pipe. So the pages rest between the two in a pipe of our own.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::fs::{FileType, fstat};
use rustix::io::Errno;

use super::descriptor::{await_room, write_all};

/// Each takes two descriptors and some of the user's quota of pipe pages.
const MOST_OPEN: usize = 4;
static OPEN: AtomicUsize = AtomicUsize::new(0);

/// Bytes on their way to one destination.
pub(crate) struct SplicePipe {
    reader: PipeReader,
    writer: PipeWriter,
    destination: BorrowedFd<'static>,
}

impl SplicePipe {
    /// A splice pipe to `destination`, if that is a pipe and one can be had.
    ///
    /// A splice to a file does not lock its position, and could overwrite another writer's bytes.
    pub fn open(destination: BorrowedFd<'static>) -> Option<Self> {
        let mode = fstat(destination).ok()?.st_mode;
        if FileType::from_raw_mode(mode) != FileType::Fifo {
            return None;
        }
        let (reader, writer) = io::pipe().ok()?;
        let room = OPEN.fetch_add(1, Ordering::Relaxed) < MOST_OPEN;
        let splice_pipe = Self { reader, writer, destination };
        (room && pages::widen(splice_pipe.writer.as_fd())).then_some(splice_pipe)
    }

    /// Takes up to `most` bytes from `source` without waiting, and says how many.
    pub fn take(&self, source: BorrowedFd<'_>, most: usize) -> usize {
        pages::splice(source, self.writer.as_fd(), most, false).unwrap_or(0)
    }

    /// Passes on some of the next `most` bytes, which must have been taken, and says how many.
    /// It waits for the destination.
    pub fn pass(&self, most: usize) -> io::Result<usize> {
        let destination = self.destination.as_fd();
        loop {
            match pages::splice(self.reader.as_fd(), destination, most, true) {
                Ok(moved @ 1..) => return Ok(moved),
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => await_room(destination)?,
                Err(Errno::PIPE) => return Err(Errno::PIPE.into()),
                // The destination may have been replaced by something that takes only writes.
                Ok(0) | Err(_) => break,
            }
        }
        let mut bytes = vec![0; most];
        (&self.reader).read_exact(&mut bytes)?;
        write_all(destination, &bytes).map(|()| most)
    }
}

impl Drop for SplicePipe {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(target_os = "linux")]
mod pages {
    use rustix::pipe::SpliceFlags;

    use super::{BorrowedFd, Errno};

    /// The most that an unprivileged user gets by default, and more than a writer's backlog.
    const CAPACITY: usize = 1024 * 1024;

    pub fn widen(pipe: BorrowedFd<'_>) -> bool {
        rustix::pipe::fcntl_setpipe_size(pipe, CAPACITY).is_ok()
    }

    pub fn splice(
        from: BorrowedFd<'_>,
        to: BorrowedFd<'_>,
        most: usize,
        wait: bool,
    ) -> Result<usize, Errno> {
        let flags = if wait { SpliceFlags::empty() } else { SpliceFlags::NONBLOCK };
        rustix::pipe::splice(from, None, to, None, most, flags)
    }
}

#[cfg(not(target_os = "linux"))]
mod pages {
    use super::{BorrowedFd, Errno};

    pub fn widen(_: BorrowedFd<'_>) -> bool {
        false
    }

    pub fn splice(_: BorrowedFd<'_>, _: BorrowedFd<'_>, _: usize, _: bool) -> Result<usize, Errno> {
        Err(Errno::NOSYS)
    }
}
