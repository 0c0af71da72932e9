//! The descriptors that we inherited.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};

/// Whether stdout and stderr are one file, as after `2>&1` or at a terminal.
pub fn outputs_are_one_file() -> bool {
    match (fstat(io::stdout()), fstat(io::stderr())) {
        (Ok(out), Ok(err)) => (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino),
        _ => false,
    }
}

pub fn is_pipe(fd: impl AsFd) -> bool {
    fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo)
}

/// Whether a short write to `fd` would return at once, now or within `patience`.
pub fn has_room(fd: impl AsFd, patience: Duration) -> bool {
    let timeout = Timespec::try_from(patience).ok();
    poll(&mut [PollFd::new(&fd, PollFlags::OUT)], timeout.as_ref()) != Ok(0)
}

/// Blocks until one of these pipes has lost its last reader, and says which.
pub fn await_unread(pipes: &[BorrowedFd<'_>]) -> Option<usize> {
    let mut fds: Vec<_> = pipes.iter().map(|pipe| PollFd::new(pipe, PollFlags::empty())).collect();
    rustix::io::retry_on_intr(|| poll(&mut fds, None)).ok()?;
    fds.iter().position(|fd| fd.revents().intersects(PollFlags::ERR | PollFlags::HUP))
}

/// Closes our copies of what the child has inherited, so that when it closes one, whoever is at
/// the other end notices as they would without us.
pub fn let_go() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: All that we open is close-on-exec, so a descriptor with no flags was inherited,
        // and nothing in this process owns it.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
    if !io::stdin().is_terminal()
        && let Ok(null) = File::open("/dev/null")
    {
        let _ = rustix::stdio::dup2_stdin(null);
    }
}
