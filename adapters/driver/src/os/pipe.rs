//! Byte streams that never block.

use std::fmt::Debug;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use mio::Interest;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, Shutdown, recv};
#[cfg(target_os = "linux")]
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

use super::{Bell, sigpipe};

/// The size of a pipe that carries a flood.
#[cfg(target_os = "linux")]
const WIDE: usize = 512 * 1024;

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

    /// Undoes [`Pipe::widen`]. Returns false if it holds too much for that.
    fn narrow(&mut self) -> bool {
        true
    }

    /// Reads one datagram, with what came beside it.
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Datagram> {
        self.read(buffer).map(|length| Datagram { length, ..Datagram::default() })
    }

    /// Its descriptor, if it is one.
    fn fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Gives up its descriptor, if it is one.
    fn into_fd(self: Box<Self>) -> Option<OwnedFd> {
        None
    }
}

/// The result of [`Pipe::receive`].
#[derive(Debug, Default)]
pub struct Datagram {
    /// How many bytes were read.
    pub length: usize,
    /// The process that sent it, if the system says: 0 for one outside our PID namespace.
    pub sender: Option<u32>,
    /// The descriptors that were sent with it.
    pub fds: Vec<OwnedFd>,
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
    /// The size of its buffer before that was widened.
    #[cfg(target_os = "linux")]
    narrow: Option<u32>,
}

impl Descriptor {
    /// Takes over `fd` and makes it non-blocking, so nothing else should share it.
    pub fn open(fd: impl Into<OwnedFd>, role: Role) -> io::Result<Box<dyn Pipe>> {
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        if role != Role::Reader {
            sigpipe::disarm(fd.as_fd())?;
        }
        Ok(Box::new(Self {
            fd,
            role,
            #[cfg(target_os = "linux")]
            narrow: None,
        }))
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

    #[cfg(target_os = "linux")]
    fn widen(&mut self) {
        // Fewer, larger reads. A terminal, or a user past the kernel's quota, keeps the old size.
        let size = fcntl_getpipe_size(&self.fd).ok().filter(|&size| size < WIDE);
        let widened = size.filter(|_| fcntl_setpipe_size(&self.fd, WIDE).is_ok());
        self.narrow = widened.and_then(|size| size.try_into().ok());
    }

    #[cfg(target_os = "linux")]
    fn narrow(&mut self) -> bool {
        // A size that the child has chosen since then stays.
        let size = self.narrow.filter(|_| fcntl_getpipe_size(&self.fd) == Ok(WIDE));
        size.is_none_or(|size| fcntl_setpipe_size(&self.fd, size as usize) != Err(Errno::BUSY))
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
