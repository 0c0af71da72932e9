//! The formats in which Linux describes calls, descriptors, locks and sockets.
//!
//! Other programs choose parts of each, and kernels add to them, so all are read leniently.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::diagnosis::Direction;
use crate::sys::source::{Details, FileLock, TcpSocket, TcpState, UnixSocket};

/// A blocked system call, from /proc/PID/task/TID/syscall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemCall {
    /// Its number, which depends on the architecture.
    pub number: u16,
    /// Its arguments.
    pub args: [u64; 6],
    /// The thread's stack pointer.
    pub stack: u64,
}

/// `None` if the thread is running, or is blocked outside a call.
pub fn system_call(line: &[u8]) -> Option<SystemCall> {
    let mut words = words(line);
    let number = words.next()?.parse().ok()?;
    let mut hex = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let args = [hex()?, hex()?, hex()?, hex()?, hex()?, hex()?];
    Some(SystemCall { number, args, stack: hex()? })
}

/// The bytes read and written, from /proc/PID/io.
pub fn io(file: &[u8]) -> Option<(u64, u64)> {
    let count = |name| {
        let mut words =
            lines(file).map(words).find_map(|mut it| (it.next()? == name).then_some(it))?;
        words.next()?.parse().ok()
    };
    Some((count("rchar:")?, count("wchar:")?))
}

/// /proc/PID/fdinfo/FD.
pub fn fdinfo(file: &[u8]) -> Details {
    let mut details = Details::default();
    for mut words in lines(file).map(words) {
        match (words.next(), words.next()) {
            (Some("pos:"), Some(position)) => details.position = position.parse().unwrap_or(0),
            (Some("flags:"), Some(flags)) => {
                let Ok(flags) = i32::from_str_radix(flags, 8) else { continue };
                let opened = flags & libc::O_PATH == 0;
                details.readable = opened && flags & libc::O_ACCMODE != libc::O_WRONLY;
                details.writable = opened && flags & libc::O_ACCMODE != libc::O_RDONLY;
                details.appends = flags & libc::O_APPEND != 0;
            }
            (Some("lock:"), _) => details.locked |= words.next() != Some("LEASE"),
            (Some("Pid:"), Some(pid)) => details.process = pid.parse().ok().filter(|pid| *pid > 0),
            (Some("tfd:"), Some(fd)) => {
                let events = words.nth(1).and_then(|events| u32::from_str_radix(events, 16).ok());
                details.watched.extend(fd.parse().ok().zip(events.and_then(direction)));
            }
            _ => {}
        }
    }
    details
}

/// What poll or epoll is asked to wait for. Both give the same bits to reading and to writing.
pub(super) fn direction(events: u32) -> Option<Direction> {
    if events & (libc::POLLIN | libc::POLLRDNORM) as u32 != 0 {
        return Some(Direction::Read);
    }
    (events & (libc::POLLOUT | libc::POLLWRNORM) as u32 != 0).then_some(Direction::Write)
}

/// /proc/locks, whose lines read `1: -> FLOCK ADVISORY WRITE 71 fe:00:1234 0 EOF`.
pub fn locks(file: &[u8]) -> Vec<FileLock> {
    let lock = |line| {
        let mut words = words(line).skip(1).peekable();
        let held = words.next_if_eq(&"->").is_none();
        words.next().filter(|kind| ["FLOCK", "POSIX", "OFDLCK"].contains(kind))?;
        let pid = words.nth(2)?.parse().ok().filter(|pid| *pid > 0);
        let inode = words.next()?.rsplit(':').next()?.parse().ok()?;
        Some(FileLock { inode, pid, held })
    };
    lines(file).filter_map(lock).collect()
}

/// One datagram of a netlink dump.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Datagram<'a> {
    /// The payload of each message that describes a socket.
    pub sockets: Vec<&'a [u8]>,
    /// Whether the dump ends here.
    pub done: bool,
}

/// `None` if the kernel reports an error, or the datagram is malformed.
pub fn datagram(mut bytes: &[u8]) -> Option<Datagram<'_>> {
    const HEADER: usize = 16;
    let mut datagram = Datagram::default();
    while !bytes.is_empty() {
        let length = u32_at(bytes, 0)? as usize;
        let payload = bytes.get(HEADER..length)?;
        match i32::from(u16::from_ne_bytes(array(bytes, 4)?)) {
            libc::NLMSG_ERROR => return None,
            libc::NLMSG_DONE if u32_at(payload, 0).is_some_and(|error| error != 0) => return None,
            libc::NLMSG_DONE => datagram.done = true,
            libc::NLMSG_NOOP => {}
            _ => datagram.sockets.push(payload),
        }
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some(datagram)
}

/// An `inet_diag_msg`, with its `tcp_info`. Counters that an old kernel lacks are zero.
pub fn tcp_socket(message: &[u8]) -> Option<TcpSocket> {
    const INFO: u16 = 2;
    let address = |port, host| {
        let host = match i32::from(*message.first()?) {
            libc::AF_INET => IpAddr::from(Ipv4Addr::from(array::<4>(message, host)?)),
            _ => Ipv6Addr::from(array::<16>(message, host)?).to_canonical(),
        };
        Some(SocketAddr::new(host, u16::from_be_bytes(array(message, port)?)))
    };
    let info = attributes(message.get(72..)?).find(|(kind, _)| *kind == INFO).unwrap_or_default().1;
    let short = |at| u32_at(info, at).unwrap_or(0);
    let long = |at| array(info, at).map_or(0, u64::from_ne_bytes);
    Some(TcpSocket {
        inode: u32_at(message, 68)?.into(),
        cookie: u64::from(u32_at(message, 44)?) | u64::from(u32_at(message, 48)?) << 32,
        state: match *message.get(1)? {
            LISTEN => TcpState::Listening,
            SYN_SENT | SYN_RECV => TcpState::Connecting,
            _ => TcpState::Open,
        },
        local: address(4, 8)?,
        remote: address(6, 24)?,
        unread: u32_at(message, 56)?.into(),
        acked: long(120),
        received: long(128),
        segments: (short(156), short(152)),
        sent_ms_ago: short(44),
        received_ms_ago: short(52),
        acked_ms_ago: short(56),
    })
}

const SYN_SENT: u8 = 2;
const SYN_RECV: u8 = 3;
const LISTEN: u8 = 10;

/// A `unix_diag_msg`, unless the socket is one for datagrams.
pub fn unix_socket(message: &[u8]) -> Option<UnixSocket> {
    const NAME: u16 = 0;
    const PEER: u16 = 2;
    const PENDING: u16 = 3;
    const QUEUES: u16 = 4;
    message.get(1).filter(|kind| i32::from(**kind) != libc::SOCK_DGRAM)?;
    let (inode, listening) = (u32_at(message, 4)?.into(), *message.get(2)? == LISTEN);
    let mut socket = UnixSocket { inode, listening, ..UnixSocket::default() };
    for (kind, value) in attributes(message.get(16..)?) {
        match kind {
            NAME => socket.path = Some(unix_path(value)),
            PEER => socket.peer = u32_at(value, 0)?.into(),
            PENDING => {
                let inodes = value.as_chunks().0.iter();
                socket.pending = inodes.map(|it| u32::from_ne_bytes(*it).into()).collect();
            }
            QUEUES if !listening => socket.unread = u32_at(value, 0)?.into(),
            _ => {}
        }
    }
    Some(socket)
}

fn unix_path(name: &[u8]) -> PathBuf {
    let (prefix, name) = name.strip_prefix(b"\0").map_or((&b""[..], name), |rest| (b"@", rest));
    let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
    OsStr::from_bytes(&[prefix, name].concat()).into()
}

fn attributes(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = usize::from(u16::from_ne_bytes(array(bytes, 0)?));
        let attribute = (u16::from_ne_bytes(array(bytes, 2)?), bytes.get(4..length)?);
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(attribute)
    })
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    array(bytes, at).map(u32::from_ne_bytes)
}

fn lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    file.split(|byte| *byte == b'\n')
}

fn words(line: &[u8]) -> impl Iterator<Item = &str> {
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map(|word| str::from_utf8(word).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thread_that_is_blocked_in_a_call_has_one() {
        let call = system_call(b"61 0xffffffff 0x7ffd1 0x0 0x0 0x0 0x0 0x7ffd0 0x7f00\n").unwrap();
        assert_eq!((call.number, call.args[0], call.stack), (61, 0xffff_ffff, 0x7ffd0));
        assert_eq!(system_call(b"running\n"), None);
        assert_eq!(system_call(b"-1 0x7ffd0 0x7f00\n"), None);
    }

    #[test]
    fn an_epoll_instance_lists_what_it_watches_and_which_way() {
        let file = b"pos:\t0\nflags:\t02000002\ntfd:        5 events:       19 data: 5\n\
            tfd:        9 events:       1c data: 9\ntfd:  7 events: 18 data: 7\n";
        assert_eq!(fdinfo(file).watched, [(5, Direction::Read), (9, Direction::Write)]);
    }

    #[test]
    fn a_lock_is_held_or_waited_for_and_a_lease_is_neither() {
        let file = b"1: FLOCK  ADVISORY  WRITE 70 fe:00:12 0 EOF\n\
            1: -> FLOCK  ADVISORY  WRITE 71 fe:00:12 0 EOF\n\
            2: OFDLCK ADVISORY  READ -1 00:06:34 0 9\n3: LEASE  ACTIVE    READ 5 fe:00:56 0 EOF\n";
        let found: Vec<_> = locks(file).iter().map(|it| (it.inode, it.pid, it.held)).collect();
        assert_eq!(found, [(12, Some(70), true), (12, Some(71), false), (34, None, true)]);
    }
}
