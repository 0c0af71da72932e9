//! Starting a child whose environment holds its own id, which `posix_spawn` cannot arrange.

use std::ffi::{CStr, c_char};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::ptr;

use rustix::process::{Pid, WaitOptions, waitpid};

use super::dispositions;
use super::dispositions::{AllBlocked, Dispositions, bit};
use super::signal::LAST;
use super::spawn::{Image, Move, pointers};

/// The digits of any process id, and a NUL.
const ID_BYTES: usize = 11;

/// Starts `file` as `image` describes, and returns once it runs or has failed to.
pub(crate) fn start(
    image: &Image,
    file: &CStr,
    args: &[*mut c_char],
    descriptors: &[Move],
) -> io::Result<Pid> {
    let blank = |name: &String| [name.as_bytes(), b"=", &[0; ID_BYTES]].concat();
    let mut entries: Vec<_> = image.own_pid.iter().map(blank).collect();
    let mut env = pointers(image.env.iter().map(|entry| entry.as_c_str()));
    // The child must not allocate, so there is room for its entries already.
    env.pop();
    env.reserve(entries.len() + 1);
    let wanted = image.dispositions.unwrap_or_else(Dispositions::current);
    let (mut errors, low) = io::pipe()?;
    let highest = descriptors.iter().map(|&(_, to)| to).fold(2, i32::max);
    let report = rustix::io::fcntl_dupfd_cloexec(low, highest + 1)?;

    // None of our handlers may ever run in the child.
    let blocked = AllBlocked::new();
    // SAFETY: the child makes only calls that are async-signal-safe, and never returns from here.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        for entry in &mut entries {
            let value = entry.len() - ID_BYTES;
            let _ = write!(&mut entry[value..], "{}", std::process::id());
            env.push(entry.as_mut_ptr().cast());
        }
        env.push(ptr::null_mut());
        // SAFETY: both vectors end in a null pointer, and point at strings that are alive.
        unsafe {
            if prepare(image, descriptors, wanted) {
                libc::execve(file.as_ptr(), args.as_ptr().cast(), env.as_ptr().cast());
            }
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL);
            libc::write(report.as_raw_fd(), (&raw const errno).cast(), size_of_val(&errno));
            libc::_exit(127)
        }
    }
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
    drop((blocked, report));
    let mut errno = [0; 4];
    if errors.read_exact(&mut errno).is_err() {
        return Ok(pid);
    }
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
    Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))
}

/// Does in the child what `posix_spawn` would. Returns false, with `errno` set, if a step fails.
fn prepare(image: &Image, descriptors: &[Move], wanted: Dispositions) -> bool {
    for signal in (1..=LAST).filter(|&signal| wanted.ignored & bit(signal) == 0) {
        dispositions::set_ignored(signal, false);
    }
    let mask = dispositions::set_of(wanted.blocked);
    // SAFETY: each pointer is to something that is alive, or is null where that is allowed.
    unsafe {
        descriptors.iter().all(|&(from, to)| libc::dup2(from, to) != -1)
            && image.cwd.as_ref().is_none_or(|cwd| libc::chdir(cwd.as_ptr()) == 0)
            && (!image.own_group || libc::setpgid(0, 0) == 0)
            && libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut()) == 0
    }
}
