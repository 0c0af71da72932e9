//! Byte streams that never block.

use std::fmt::Debug;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use mio::Interest;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, Shutdown, recv};

use super::{Bell, sigpipe};

/// One end of a pipe, socket or stream. After `WouldBlock`, its bell rings when it is worth
/// trying again.
pub trait Pipe: Debug + Send {
    /// Gives it its bell, before any other call.
    fn attach(&mut self, bell: &Bell) -> io::Result<()>;

    /// Reads whatever has arrived, whether or not the bell has rung.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes as much as there is room for.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize>;

    /// Pushes out what `write` has accepted.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Tells the other end that nothing more will be written.
    fn shutdown(&mut self) -> io::Result<()>;

    /// How many bytes are waiting to be read, where that can be known.
    fn available(&mut self) -> Option<usize>;

    /// Whether a read that does not fill its buffer has taken everything, so that the bell will
    /// ring for more without a further read.
    fn short_read_drains(&self) -> bool {
        false
    }

    /// Says that it carries a lot, and would do with a larger buffer.
    fn widen(&mut self) {}

    /// Its descriptor, if it is one.
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Gives up its descriptor, if it is one.
    fn into_fd(self: Box<Self>) -> Option<OwnedFd> {
        None
    }
}

/// What a [`Descriptor`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Reader,
    Writer,
    Socket,
}

/// A real pipe, terminal or socket.
#[derive(Debug)]
pub(crate) struct Descriptor {
    fd: OwnedFd,
    role: Role,
}

impl Descriptor {
    /// Takes over `fd` and makes it non-blocking, so nothing else should share it.
    pub fn open(fd: impl Into<OwnedFd>, role: Role) -> io::Result<Box<dyn Pipe>> {
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        if role != Role::Reader {
            sigpipe::disarm(fd.as_fd())?;
        }
        Ok(Box::new(Self { fd, role }))
    }
}

impl Pipe for Descriptor {
    fn attach(&mut self, bell: &Bell) -> io::Result<()> {
        let interest = match self.role {
            Role::Reader => Interest::READABLE,
            Role::Writer => Interest::WRITABLE,
            Role::Socket => Interest::READABLE | Interest::WRITABLE,
        };
        bell.register(self.fd.as_fd(), interest)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::retry_on_intr(|| match self.role {
            // This skips the file layer, which is a tenth of the cost of a small read.
            Role::Socket => recv(&self.fd, &mut *buffer, RecvFlags::empty()).map(|(read, _)| read),
            Role::Reader | Role::Writer => rustix::io::read(&self.fd, &mut *buffer),
        })?)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::retry_on_intr(|| match self.role {
            Role::Socket => sigpipe::send(self.fd.as_fd(), bytes),
            Role::Reader | Role::Writer => sigpipe::write(self.fd.as_fd(), bytes),
        })?)
    }

    fn shutdown(&mut self) -> io::Result<()> {
        Ok(rustix::net::shutdown(&self.fd, Shutdown::Write)?)
    }

    fn available(&mut self) -> Option<usize> {
        rustix::io::ioctl_fionread(&self.fd).ok().and_then(|bytes| bytes.try_into().ok())
    }

    fn short_read_drains(&self) -> bool {
        self.role == Role::Socket
    }

    fn widen(&mut self) {
        // Fewer, larger reads. A terminal, or a user past the kernel's quota, keeps the old size.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        let _ = rustix::pipe::fcntl_setpipe_size(&self.fd, 512 * 1024);
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.fd.as_fd())
    }

    fn into_fd(self: Box<Self>) -> Option<OwnedFd> {
        Some(self.fd)
    }
}

/// Writes all of `bytes` to a descriptor that may or may not block.
pub fn write_all(fd: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&fd, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => await_room(&fd)?,
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// Waits until a descriptor that does not block is worth writing to again.
pub(super) fn await_room(fd: impl AsFd) -> io::Result<()> {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None))?;
    Ok(())
}
