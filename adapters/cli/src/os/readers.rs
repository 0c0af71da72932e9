//! Which devices our descendants are waiting to read, as /proc tells it.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

/// A wait on more descriptors than this is a server's, not a prompt's.
const MOST_DESCRIPTORS: usize = 1024;

#[derive(Debug, Default)]
pub struct Readers {
    /// The character devices that some thread is waiting to read.
    pub devices: Vec<u64>,
    /// Whether a descendant could not be inspected, as a setuid one such as `sudo` cannot.
    pub opaque: bool,
}

/// Looks at every thread of every descendant. Where there is no /proc it finds nothing.
pub fn survey() -> Readers {
    let mut readers = Readers::default();
    let mut processes = vec![std::process::id()];
    let mut ours = true;
    while let Some(pid) = processes.pop() {
        for thread in numbered(format!("/proc/{pid}/task")) {
            let folder = format!("/proc/{pid}/task/{thread}");
            let children = fs::read_to_string(format!("{folder}/children")).unwrap_or_default();
            processes.extend(children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
            match fs::read_to_string(format!("{folder}/syscall")) {
                _ if ours => {}
                Ok(call) => {
                    let fds = awaited(&folder, &call).unwrap_or_default();
                    readers
                        .devices
                        .extend(fds.iter().filter_map(|fd| device(format!("{folder}/fd/{fd}"))));
                }
                Err(error) => {
                    readers.opaque |= error.kind() == std::io::ErrorKind::PermissionDenied
                }
            }
        }
        ours = false;
    }
    readers
}

/// Whether a process of our group that is not above us, such as a pager that reads our output,
/// has opened one of `devices` for itself.
pub fn has_pager(devices: &[u64]) -> bool {
    let stat = |pid: u32| {
        unwedge_driver::internal::parse_stat(&fs::read(format!("/proc/{pid}/stat")).ok()?)
    };
    let Some(us) = stat(std::process::id()) else { return true };
    let is_sibling = |pid: &u32| {
        *pid != us.pid
            && stat(*pid).is_some_and(|it| (it.group, it.parent) == (us.group, us.parent))
    };
    numbered("/proc").filter(is_sibling).any(|pid| {
        let mut opened = numbered(format!("/proc/{pid}/fd")).filter(|fd| *fd > 2);
        opened.any(|fd| {
            device(format!("/proc/{pid}/fd/{fd}")).is_some_and(|it| devices.contains(&it))
        })
    })
}

fn numbered(folder: impl AsRef<Path>) -> impl Iterator<Item = u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn device(path: String) -> Option<u64> {
    fs::metadata(path).ok().filter(|file| file.file_type().is_char_device()).map(|file| file.rdev())
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux shows calls"))]
enum Call {
    Read,
    Poll,
    Select,
    Epoll,
}

#[cfg(target_os = "linux")]
fn classify(number: libc::c_long) -> Option<Call> {
    Some(match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Call::Read,
        libc::SYS_ppoll => Call::Poll,
        libc::SYS_pselect6 => Call::Select,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Call::Epoll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => Call::Poll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => Call::Select,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => Call::Epoll,
        _ => return None,
    })
}

#[cfg(not(target_os = "linux"))]
fn classify(_: libc::c_long) -> Option<Call> {
    None
}

/// The descriptors that the thread waits to read, from its system call's number and arguments.
fn awaited(folder: &str, call: &str) -> Option<Vec<u64>> {
    let mut words = call.split_whitespace();
    let kind = classify(words.next()?.parse().ok()?)?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
    let few =
        |count: u64| usize::try_from(count as u32).ok().filter(|count| *count <= MOST_DESCRIPTORS);
    let memory = |address: u64, length: usize| {
        let mut bytes = vec![0; length];
        File::open(format!("{folder}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    };
    Some(match kind {
        Call::Read => vec![first],
        Call::Poll => {
            let entries = memory(first, few(second)? * size_of::<libc::pollfd>())?;
            let reading = |entry: &[u8; 8]| {
                let [a, b, c, d, e, f, _, _] = *entry;
                let fd = u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok();
                fd.filter(|_| i16::from_ne_bytes([e, f]) & libc::POLLIN != 0)
            };
            entries.as_chunks().0.iter().filter_map(reading).collect()
        }
        Call::Select => {
            const BITS: usize = usize::BITS as usize;
            let count = few(first)?;
            let set = memory(second, count.div_ceil(BITS) * size_of::<usize>())?;
            let words: Vec<_> =
                set.as_chunks().0.iter().map(|word| usize::from_ne_bytes(*word)).collect();
            (0..count)
                .filter(|fd| words[fd / BITS] >> (fd % BITS) & 1 == 1)
                .map(|fd| fd as u64)
                .collect()
        }
        Call::Epoll => {
            let watched = fs::read_to_string(format!("{folder}/fdinfo/{first}")).ok()?;
            watched.lines().filter_map(epoll_reader).take(MOST_DESCRIPTORS).collect()
        }
    })
}

/// The descriptor in a line such as `tfd: 0 events: 19 data: …`, if it is watched for reading.
fn epoll_reader(line: &str) -> Option<u64> {
    let mut words = line.strip_prefix("tfd:")?.split_whitespace();
    let (fd, events) = (words.next()?.parse().ok()?, u32::from_str_radix(words.nth(1)?, 16).ok()?);
    (events & 1 != 0).then_some(fd)
}
