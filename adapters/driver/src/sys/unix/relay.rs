//! The relay that lets a kept leftover go on writing once nobody supervises it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, read, write};

use crate::sys::spawn_thread;

/// Copies `source` to `destination` on a new thread, until EOF.
///
/// Once the destination fails the rest is discarded, so that the writer never gets SIGPIPE.
pub(crate) fn relay(source: OwnedFd, destination: Option<OwnedFd>) -> io::Result<JoinHandle<()>> {
    spawn_thread("unwedge-relay", move || copy(source.as_fd(), destination))
}

fn copy(source: BorrowedFd<'_>, mut destination: Option<OwnedFd>) {
    let mut buffer = [0; 16 * 1024];
    while let Ok(count @ 1..) = patiently(source, PollFlags::IN, || read(source, &mut buffer)) {
        let mut rest = &buffer[..count];
        while let Some(to) = destination.as_ref().filter(|_| !rest.is_empty()) {
            match patiently(to.as_fd(), PollFlags::OUT, || write(to, rest)) {
                Ok(written @ 1..) => rest = &rest[written..],
                _ => destination = None,
            }
        }
    }
}

/// Blocks on a descriptor without changing its flags, which others may share.
fn patiently(
    fd: BorrowedFd<'_>,
    ready: PollFlags,
    mut call: impl FnMut() -> Result<usize, Errno>,
) -> Result<usize, Errno> {
    loop {
        match call() {
            Err(Errno::AGAIN | Errno::INTR) => {}
            done => return done,
        }
        match poll(&mut [PollFd::from_borrowed_fd(fd, ready)], None) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error),
        }
    }
}
