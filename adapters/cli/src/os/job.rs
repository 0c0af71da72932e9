//! Process groups and sessions, by number.
//!
//! One that was founded outside our PID namespace has the number 0 here, which rustix takes for
//! impossible. All such groups look alike to us.

use std::os::fd::{AsFd, AsRawFd};

use unwedge_driver::internal::{Reaction, Stat, process_source, reaction};

/// Whether `terminal` is our controlling terminal.
pub fn controls_us(terminal: impl AsFd) -> bool {
    // SAFETY: The call takes no pointers.
    unsafe { libc::tcgetsid(terminal.as_fd().as_raw_fd()) != -1 }
}

pub fn is_foreground(terminal: impl AsFd) -> bool {
    // SAFETY: The calls take no pointers.
    unsafe { libc::tcgetpgrp(terminal.as_fd().as_raw_fd()) == libc::getpgrp() }
}

/// Whether `terminal` belongs to a group that has no member left.
pub fn is_forsaken(terminal: impl AsFd) -> bool {
    rustix::termios::tcgetpgrp(terminal).is_ok_and(|group| {
        rustix::process::test_kill_process_group(group) == Err(rustix::io::Errno::SRCH)
    })
}

pub fn take_foreground(terminal: impl AsFd) {
    // SAFETY: The calls take no pointers. The group 0 is refused.
    unsafe { libc::tcsetpgrp(terminal.as_fd().as_raw_fd(), libc::getpgrp()) };
}

pub fn shares_our_group(pid: u32) -> bool {
    // SAFETY: The calls take no pointers.
    unsafe { libc::getpgid(pid.cast_signed()) == libc::getpgrp() }
}

pub fn leads_session() -> bool {
    // SAFETY: The calls take no pointers.
    unsafe { libc::getsid(0) == libc::getpid() }
}

/// Whether our job was started by a shell with job control, which tells a person when it stops.
/// Such a shell must not be stopped by SIGTTOU itself. If that cannot be seen, it is assumed.
pub fn has_shell() -> bool {
    let mut lineage = std::iter::successors(stat(std::process::id()), |child| stat(child.parent));
    let starter = lineage.find(|ancestor| !shares_our_group(ancestor.pid));
    starter.is_none_or(|it| reaction(it.pid, libc::SIGTTOU) != Some(Reaction::Default))
}

pub fn stat(pid: u32) -> Option<Stat> {
    process_source()?.stat(pid).ok()
}
