//! What a process has open, and the files around it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::procfs;
use crate::diagnosis::Runtime;
use crate::sys::source::{FileId, Object};
use crate::sys::{Fault, Stat};

/// How many processes are searched for the files that they may write.
const MOST_WRITERS: usize = 16;
/// How many files are looked at in a working directory, and how many words of a command line.
const MOST_NEARBY: usize = 256;

struct Status {
    id: FileId,
    kind: FileType,
    size: u64,
    device: (u32, u32),
}

/// Calls `each` with the folder of the process's descriptors, each number, and what its link says.
pub(super) fn each_link(
    pid: u32,
    mut each: impl FnMut(BorrowedFd<'_>, u32, &[u8]),
) -> Result<(), Fault> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = Dir::new(fs::open(format!("/proc/{pid}/fd"), flags, Mode::empty())?)?;
    let mut link = [0; 4096];
    while let Some(entry) = folder.read() {
        let entry = entry?;
        let Some(fd) = entry.file_name().to_str().ok().and_then(|it| it.parse().ok()) else {
            continue;
        };
        match fs::readlinkat_raw(folder.fd()?, entry.file_name(), &mut link[..]) {
            Ok(length) => each(folder.fd()?, fd, &link[..length]),
            Err(Errno::ACCESS | Errno::PERM) => return Err(Fault::Denied),
            Err(_) => {}
        }
    }
    Ok(())
}

pub(super) fn objects(pid: u32) -> Result<Vec<(u32, Object)>, Fault> {
    let mut objects = Vec::new();
    each_link(pid, |folder, fd, link| objects.push((fd, object(folder, fd, link))))?;
    Ok(objects)
}

fn object(folder: BorrowedFd<'_>, fd: u32, link: &[u8]) -> Object {
    let inode = |kind: &[u8]| {
        let digits = link.strip_prefix(kind)?.strip_suffix(b"]")?;
        str::from_utf8(digits).ok()?.parse::<u64>().ok()
    };
    if let Some(inode) = inode(b"socket:[") {
        return Object::Socket(inode);
    }
    if let Some(inode) = inode(b"pipe:[") {
        return Object::Pipe((0, inode), None);
    }
    let path = || PathBuf::from(OsStr::from_bytes(link));
    match link {
        b"anon_inode:[eventpoll]" => Object::Epoll,
        b"anon_inode:[pidfd]" => Object::Process,
        b"anon_inode:[eventfd]" | b"anon_inode:[timerfd]" | b"anon_inode:[signalfd]" => {
            Object::Waker
        }
        b"/dev/null" => Object::Other,
        [b'/', ..] => match status(folder, Path::new(&fd.to_string()), AtFlags::empty()) {
            Some(Status { kind: FileType::Fifo, id, .. }) => Object::Pipe(id, Some(path())),
            Some(Status { kind: FileType::RegularFile, id, size, .. }) => {
                Object::File(id, path(), Some(size))
            }
            // Consoles and serial lines, /dev/tty and /dev/console, and pseudo-terminals.
            Some(Status {
                kind: FileType::CharacterDevice,
                device: (4, _) | (5, 0 | 1) | (136..=143, _),
                ..
            }) => Object::Terminal(path()),
            Some(Status { id, .. }) => Object::File(id, path(), None),
            None => Object::Other,
        },
        _ => Object::Other,
    }
}

fn status(folder: impl AsFd, path: &Path, flags: AtFlags) -> Option<Status> {
    let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::SIZE;
    // What is cached will do, and a server that has hung is then not asked.
    match fs::statx(&folder, path, flags | AtFlags::STATX_DONT_SYNC, wanted) {
        Ok(it) => Some(Status {
            id: (fs::makedev(it.stx_dev_major, it.stx_dev_minor), it.stx_ino),
            kind: FileType::from_raw_mode(it.stx_mode.into()),
            size: it.stx_size,
            device: (it.stx_rdev_major, it.stx_rdev_minor),
        }),
        Err(Errno::NOSYS) => fs::statat(&folder, path, flags).ok().map(|it| Status {
            id: (it.st_dev, it.st_ino),
            kind: FileType::from_raw_mode(it.st_mode),
            size: it.st_size.unsigned_abs(),
            device: (fs::major(it.st_rdev), fs::minor(it.st_rdev)),
        }),
        Err(_) => None,
    }
}

/// The process is a reader of this pipe already, so one more for an instant changes nothing.
pub(super) fn unread(pid: u32, fd: u32) -> Option<u64> {
    // The number may have passed to a device since, and to open one of those can have effects.
    let path = format!("/proc/{pid}/fd/{fd}");
    let pinned = fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    status(&pinned, Path::new(""), AtFlags::EMPTY_PATH).filter(|it| it.kind == FileType::Fifo)?;
    let path = format!("/proc/thread-self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&pinned));
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::io::ioctl_fionread(fs::open(path, flags, Mode::empty()).ok()?).ok()
}

/// The regular files in the processes' working directories, and those that their arguments name.
pub(super) fn nearby_files(processes: &[Stat]) -> Vec<(FileId, u64)> {
    let (mut files, mut folders) = (Vec::new(), BTreeSet::new());
    for process in processes.iter().filter(|it| it.state != b'D').take(MOST_WRITERS) {
        let (cwd, flags) =
            (format!("/proc/{}/cwd", process.pid), OFlags::DIRECTORY | OFlags::CLOEXEC);
        let Ok(folder) = fs::open(cwd, flags, Mode::empty()) else { continue };
        let mut add = |name: &[u8]| {
            let found = status(&folder, Path::new(OsStr::from_bytes(name)), AtFlags::NO_AUTOMOUNT);
            files.extend(
                found.filter(|it| it.kind == FileType::RegularFile).map(|it| (it.id, it.size)),
            );
        };
        let command = procfs::read(&format!("/proc/{}/cmdline", process.pid)).unwrap_or_default();
        let words = command.split(|byte| b"\0\t\n \"'<>=;&|(),".contains(byte));
        words.filter(|word| word.contains(&b'/')).take(MOST_NEARBY).for_each(&mut add);
        if status(&folder, Path::new(""), AtFlags::EMPTY_PATH)
            .is_some_and(|it| folders.insert(it.id))
        {
            let entries = Dir::read_from(&folder).into_iter().flatten().map_while(Result::ok);
            let entries =
                entries.take(MOST_NEARBY).filter(|it| it.file_type() != FileType::Directory);
            entries.for_each(|entry| add(entry.file_name().to_bytes()));
        }
    }
    files
}

pub(super) fn runtime(pid: u32) -> Runtime {
    const NAMES: [(&str, Runtime); 5] = [
        ("python", Runtime::Python),
        ("java", Runtime::Java),
        ("node", Runtime::Node),
        ("ruby", Runtime::Ruby),
        ("dotnet", Runtime::DotNet),
    ];
    let exe = format!("/proc/{pid}/exe");
    let path = std::fs::read_link(&exe).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(" (deleted)").trim_end_matches("js");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some((_, runtime)) = NAMES.iter().find(|(known, _)| *known == name) {
        return *runtime;
    }
    // Go's linker puts a note of type 4, owned by "Go", in the first page.
    let mut page = Vec::new();
    let _ = std::fs::File::open(exe).and_then(|file| file.take(4096).read_to_end(&mut page));
    let note = [&4u32.to_ne_bytes()[..], b"Go\0\0"].concat();
    if page.windows(note.len()).any(|it| it == note) { Runtime::Go } else { Runtime::Native }
}
