//! The worker's end of a control channel that it was started with.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::sync::Mutex;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{SocketType, sockopt};

use super::CONTROL_FD;
use crate::lock;

/// Takes the descriptor that `UNWEDGE_CONTROL_FD` names, and marks it close-on-exec.
pub(crate) fn control_channel() -> io::Result<OwnedFd> {
    static TAKING: Mutex<()> = Mutex::new(());
    let absent = |why: String| io::Error::new(io::ErrorKind::NotFound, why);
    let value = std::env::var_os(CONTROL_FD).ok_or_else(|| {
        absent(format!("no control channel: {CONTROL_FD} is not set; use `unwedge run --control`"))
    })?;
    let not_ours = || absent(format!("{CONTROL_FD}={value:?} is not a socket that we inherited"));
    let number = value.to_str().and_then(|text| text.parse::<RawFd>().ok()).filter(|fd| *fd > 2);
    let number = number.ok_or_else(not_ours)?;

    // A worker's own children see the variable but not the descriptor, and may have opened
    // something else under its number. What Rust opens is close-on-exec, as is a channel that has
    // been taken already, so only an inherited descriptor is without that flag.
    let _taking = lock(&TAKING);
    // SAFETY: F_GETFD only reads the flags, and fails cleanly if the number is not open.
    if unsafe { libc::fcntl(number, libc::F_GETFD) } != 0 {
        return Err(not_ours());
    }
    // SAFETY: It is open and was inherited, and the variable hands it to us. The flag that is set
    // below, under the lock, stops a second owner. If it is no socket it is never closed.
    let fd = std::mem::ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) });
    if sockopt::socket_type(&*fd) != Ok(SocketType::STREAM) {
        return Err(not_ours());
    }
    fcntl_setfd(&*fd, FdFlags::CLOEXEC)?;
    Ok(std::mem::ManuallyDrop::into_inner(fd))
}
