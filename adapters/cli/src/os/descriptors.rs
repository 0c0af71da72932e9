//! The descriptors that we inherited.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, Stat, fstat};
use rustix::io::{FdFlags, fcntl_getfd};

/// Rust's runtime puts /dev/null in place of a closed stdin, stdout or stderr, and the child would
/// inherit that. So we do it first, close-on-exec.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: The section holds pointers to C functions, and this one needs nothing of the runtime.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn plug_closed() {
        for fd in 0..3 {
            // SAFETY: The path is a C string. The lowest free number is `fd`, which stays open.
            unsafe {
                if libc::fcntl(fd, libc::F_GETFD) == -1 {
                    libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
                }
            }
        }
    }
    plug_closed
};

/// Whether we were started without this standard stream.
pub fn was_closed(standard: impl AsFd) -> bool {
    fcntl_getfd(standard).is_ok_and(|flags| flags.contains(FdFlags::CLOEXEC))
}

/// Whether stdout and stderr are one file, as after `2>&1` or at a terminal.
pub fn outputs_are_one_file() -> bool {
    fstat(io::stdout()).is_ok_and(|out| is_open_on(io::stderr(), &out)) && !was_closed(io::stdout())
}

/// Our stdout or stderr, if it is the file at `path`. To open a file again would give it a second
/// position, and the two would write over each other. A socket cannot be opened again at all.
pub fn output_at(path: &Path) -> Option<File> {
    let file = rustix::fs::stat(path).ok()?;
    let kind = FileType::from_raw_mode(file.st_mode);
    let outputs = [rustix::stdio::stdout(), rustix::stdio::stderr()];
    let output = outputs.into_iter().find(|output| is_open_on(output, &file))?;
    let shared = matches!(kind, FileType::RegularFile | FileType::Socket);
    shared.then(|| output.try_clone_to_owned().ok())?.map(File::from)
}

fn is_open_on(standard: impl AsFd, file: &Stat) -> bool {
    let same = |it: Stat| (it.st_dev, it.st_ino) == (file.st_dev, file.st_ino);
    fstat(&standard).is_ok_and(same) && !was_closed(standard)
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
