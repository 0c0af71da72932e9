//! The real process table.

use super::Signal;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};
use unwedge_core::{Exit, Time};

use super::kernel::{ChildState, Fault, GroupScan, Identity, Kernel, Stat, Usage, Written};
use super::linux::{procfs, scan};
use super::source::Source;
use super::{Registration, reaper};

/// The [`Kernel`] that we run on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Host {
    /// Use nothing beyond POSIX.
    pub(crate) portable: bool,
}

/// A process other than the first and ourselves, with its pidfd if one could be had.
#[derive(Debug)]
pub(crate) struct Handle {
    pid: Pid,
    fd: Option<OwnedFd>,
}

impl Handle {
    pub(crate) fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    fn wait(&self, options: WaitIdOptions) -> Result<Option<WaitIdStatus>, Errno> {
        let options = options | WaitIdOptions::NOHANG;
        #[cfg(target_os = "linux")]
        if let Some(fd) = &self.fd {
            match waitid(WaitId::PidFd(fd.as_fd()), options) {
                // Linux 5.3 has pidfds but cannot wait on them.
                Err(Errno::INVAL) => {}
                other => return other,
            }
        }
        waitid(WaitId::Pid(self.pid), options)
    }
}

impl Host {
    /// A handle to a child that has just been spawned.
    pub(crate) fn child(self, pid: Pid) -> Handle {
        let fd = (!self.portable).then(|| pidfd::open(pid).ok()).flatten();
        let mut child = Handle { pid, fd };
        // A host that ignores SIGCHLD may have freed the id already, and a stranger taken it.
        if self.peek(&child) == ChildState::Lost {
            child.fd = None;
        }
        reaper::claim(child.pid());
        // Settled now, in case there is no descriptor to spare when it matters.
        self.has_procfs();
        child
    }
}

impl Kernel for Host {
    type Handle = Handle;

    fn now(&self) -> Time {
        crate::sys::now()
    }

    fn sleep(&self, span: Duration) {
        std::thread::sleep(span);
    }

    fn open(&self, pid: u32) -> Result<Handle, Fault> {
        // As a group or a process, 0, 1 and what wraps to a negative id mean far more than one.
        let pid = (i32::try_from(pid).ok())
            .filter(|&raw| raw > 1 && pid != std::process::id())
            .and_then(Pid::from_raw)
            .ok_or(Fault::Denied)?;
        match (!self.portable).then(|| pidfd::open(pid)) {
            Some(Err(Errno::SRCH)) => Err(Fault::Gone),
            fd => Ok(Handle { pid, fd: fd.and_then(Result::ok) }),
        }
    }

    fn watch(&self, process: &Handle, registration: &Registration) -> bool {
        (process.fd.as_ref()).is_some_and(|fd| registration.watch(fd.as_fd()).is_ok())
    }

    fn kill(&self, process: &Handle, signal: Signal) -> Result<(), Fault> {
        let signal = signal.number();
        match process.fd.as_ref().map(|fd| pidfd::send(fd, signal, 0)) {
            None | Some(Err(Errno::NOSYS)) => kill(process.pid.as_raw_pid(), signal),
            Some(sent) => Ok(sent?),
        }
    }

    fn kill_group(&self, leader: &Handle, signal: Signal) -> Result<(), Fault> {
        let signal = signal.number();
        match (leader.fd.as_ref()).map(|fd| pidfd::send(fd, signal, pidfd::GROUP)) {
            None | Some(Err(Errno::INVAL | Errno::NOSYS)) => kill_group(leader.pid, signal),
            Some(sent) => Ok(sent?),
        }
    }

    fn pins_group(&self, leader: &Handle) -> bool {
        let probe = |fd| matches!(pidfd::send(fd, 0, pidfd::GROUP), Ok(()) | Err(Errno::SRCH));
        leader.fd.as_ref().is_some_and(probe)
    }

    fn peek(&self, child: &Handle) -> ChildState {
        match child.wait(WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT) {
            Ok(Some(it)) => state(it.exit_status(), it.terminating_signal(), it.stopping_signal()),
            Ok(None) => ChildState::Running,
            Err(Errno::INTR) => self.peek(child),
            Err(_) => ChildState::Lost,
        }
    }

    fn reap(&self, child: &Handle) {
        let _ = child.wait(WaitIdOptions::EXITED);
        reaper::disclaim(child.pid());
    }

    fn abandon(&self, child: Handle) {
        reaper::reap_later(child);
    }

    fn has_procfs(&self) -> bool {
        !self.portable && procfs::is_ours()
    }

    fn stat(&self, pid: u32) -> Result<Stat, Fault> {
        procfs::stat(pid)
    }

    fn identify(&self, pid: u32) -> Result<Box<dyn Identity>, Fault> {
        Ok(Box::new(procfs::Folder::open(pid)?))
    }

    fn handles(&self, process: &Stat, signal: Signal) -> bool {
        procfs::reaction(process.pid, signal.number()) == Some(procfs::Reaction::Handle)
    }

    fn written(&self, process: &Stat) -> Result<Written, Fault> {
        procfs::written(process)
    }

    fn children(&self, parent: &Stat) -> Result<Vec<u32>, Fault> {
        match procfs::lists_children() {
            true => procfs::children(parent),
            false => Ok(scan::children(parent.pid)),
        }
    }

    fn scan_group(&self, group: u32, since: Time) -> GroupScan {
        scan::group(group, since)
    }

    fn usage(&self, process: &Stat) -> Result<Usage, Fault> {
        procfs::usage(process)
    }

    fn source(&self) -> Option<Box<dyn Source>> {
        source().filter(|_| self.has_procfs())
    }

    fn cmdline_and_wchan(&self, process: &Stat) -> (String, Option<String>) {
        procfs::cmdline_and_wchan(process)
    }
}

pub(super) fn state(code: Option<i32>, killer: Option<i32>, stopper: Option<i32>) -> ChildState {
    let exited = code.map(Exit::Code).or(killer.map(Exit::Signal)).map(ChildState::Exited);
    let stopped = stopper.and_then(Signal::from_number).map(ChildState::Stopped);
    exited.or(stopped).unwrap_or(ChildState::Running)
}

/// Signals a group by its number, unless that would mean our own group or every process.
fn kill_group(group: Pid, signal: i32) -> Result<(), Fault> {
    let group = group.as_raw_pid();
    // SAFETY: the call takes no arguments and cannot fail.
    if group <= 1 || group == unsafe { libc::getpgrp() } {
        return Err(Fault::Denied);
    }
    kill(-group, signal)
}

fn kill(target: i32, signal: i32) -> Result<(), Fault> {
    // SAFETY: the call takes no pointers.
    Ok(checked(unsafe { libc::kill(target, signal) }.into())?)
}

fn checked(result: i64) -> Result<(), Errno> {
    match result {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}

mod pidfd {
    use super::{Errno, OwnedFd, Pid};

    /// `PIDFD_SIGNAL_PROCESS_GROUP`, from Linux 6.9. Earlier kernels refuse it as invalid.
    pub(crate) const GROUP: u32 = 1 << 2;

    #[cfg(target_os = "linux")]
    pub(crate) fn open(pid: Pid) -> Result<OwnedFd, Errno> {
        rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn send(fd: &OwnedFd, signal: i32, flags: u32) -> Result<(), Errno> {
        let fd = std::os::fd::AsRawFd::as_raw_fd(fd);
        let info = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open, and the call accepts a null `siginfo_t`.
        let result = unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, signal, info, flags) };
        super::checked(result as _)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn open(_: Pid) -> Result<OwnedFd, Errno> {
        Err(Errno::NOSYS)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn send(_: &OwnedFd, _: i32, _: u32) -> Result<(), Errno> {
        Err(Errno::NOSYS)
    }
}

/// What can read any process on this system, if anything can.
pub(crate) fn source() -> Option<Box<dyn Source>> {
    #[cfg(target_os = "linux")]
    if procfs::is_ours() {
        return Some(Box::new(super::linux::inspection::Linux { supervisor: std::process::id() }));
    }
    None
}

/// The live process with this id.
///
/// # Errors
/// If there is none, or processes cannot be inspected here. The error says which.
pub fn find_process(pid: u32) -> io::Result<Stat> {
    let unable = || {
        io::Error::new(
            io::ErrorKind::Unsupported,
            "processes cannot be inspected here; that takes Linux and its /proc",
        )
    };
    let missing = |what| io::Error::new(io::ErrorKind::NotFound, format!("process {pid} {what}"));
    match source().ok_or_else(unable)?.stat(pid) {
        Ok(process) if process.is_alive() => Ok(process),
        Ok(_) => Err(missing("has exited")),
        Err(Fault::Gone) => Err(missing("does not exist, or is hidden from this user")),
        Err(Fault::Denied) => Err(missing("is hidden from this user")),
        Err(Fault::Failed) => Err(io::Error::other(format!("process {pid} could not be read"))),
    }
}
