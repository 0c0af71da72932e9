//! What each thread of a process is blocked in, by its system call or else by its wait channel.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::calls::Context;
use super::{calls, parse, procfs};
use crate::diagnosis::Direction;
use crate::sys::source::{Call, ThreadState};
use crate::sys::{Fault, Stat, parse_stat};

/// Set once Yama has refused us, since each refusal is written to the kernel's log.
static REFUSED: AtomicBool = AtomicBool::new(false);

pub(super) fn read(process: &Stat, detail: bool) -> Result<Vec<ThreadState>, Fault> {
    let pid = process.pid;
    let file = |id: u32, name: &str| procfs::read(&format!("/proc/{pid}/task/{id}/{name}"));
    let mut ids = match process.threads {
        ..=1 => vec![pid],
        _ => procfs::ids_in(&format!("/proc/{pid}/task"))?,
    };
    ids.sort_by_key(|id| *id != pid);
    let state = |id| Some((id, parse_stat(&file(id, "stat").ok()?)?.state));
    let states: Vec<_> = ids.iter().copied().filter_map(state).collect();
    // A thread that is stuck in the kernel may hold the lock under which memory is read.
    let readable = states.iter().all(|(_, state)| *state != b'D');
    let context = Context::new(pid, &ids, readable, detail);
    let mut permission = Permission::over(process);

    let mut threads = Vec::new();
    for (id, state) in states {
        let channel = || {
            let channel = String::from_utf8_lossy(&file(id, "wchan").ok()?).into_owned();
            Some(channel).filter(|channel| !["", "0"].contains(&channel.as_str()))
        };
        let wakeups = || procfs::numbers(&file(id, "schedstat").ok()?).nth(2);
        let wakeups = if detail { wakeups() } else { None };
        let ((call, timed), guessed) = match state {
            b'Z' | b'X' => continue,
            b'R' => ((Call::Running, true), false),
            b'T' | b't' => ((Call::Stopped, true), false),
            b'D' => ((Call::Uninterruptible(channel()), true), false),
            _ => match permission.read(|| file(id, "syscall")) {
                Some(line) if line.starts_with(b"running") => ((Call::Running, true), false),
                Some(line) => {
                    let decoded = parse::system_call(&line)
                        .and_then(|it| calls::decode(it, &context, channel));
                    (decoded.unwrap_or_else(|| (guess(channel()), true)), false)
                }
                None => ((guess(channel()), true), true),
            },
        };
        threads.push(ThreadState { id, call, timed, guessed, wakeups });
    }
    Ok(threads)
}

/// Whether we may read a process's system calls, which takes the right to trace it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Permission {
    Likely,
    /// Yama allows it only to those with CAP_SYS_PTRACE, which root in a container lacks.
    IfCapable,
    Refused,
}

impl Permission {
    fn over(process: &Stat) -> Self {
        static SCOPE: OnceLock<u64> = OnceLock::new();
        let scope = SCOPE.get_or_init(|| {
            let file = procfs::read("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
            procfs::numbers(&file).next().unwrap_or(0)
        });
        match scope {
            0 => Self::Likely,
            1 if procfs::is_at_or_below_us(process.parent) => Self::Likely,
            1 | 2 if rustix::process::geteuid().is_root() && !REFUSED.load(Ordering::Relaxed) => {
                Self::IfCapable
            }
            _ => Self::Refused,
        }
    }

    fn read(&mut self, read: impl FnOnce() -> Result<Vec<u8>, Fault>) -> Option<Vec<u8>> {
        let result = (*self != Self::Refused).then(read)?;
        if result == Err(Fault::Denied) {
            REFUSED.fetch_or(*self == Self::IfCapable, Ordering::Relaxed);
            *self = Self::Refused;
        }
        result.ok()
    }
}

/// These are names inside the kernel, which changes them, so each has several spellings.
fn guess(channel: Option<String>) -> Call {
    let guesses: [(&[&str], Call); 10] = [
        (&["do_wait", "kernel_wait"], Call::Child(None)),
        (&["pipe_read", "pipe_wait_readable"], Call::SomePipe(Direction::Read)),
        (&["pipe_write", "pipe_wait_writable"], Call::SomePipe(Direction::Write)),
        (&["wait_for_partner", "fifo_open"], Call::FifoOpen(None)),
        (&["lock_inode_wait", "setlk", "lock_file_wait", "sys_flock"], Call::FileLock(None)),
        (&["nanosleep"], Call::Sleep(None, None)),
        (&["futex"], Call::Futex(None)),
        (&["sigsuspend", "sigtimedwait", "sys_pause"], Call::Signal),
        (&["ep_poll", "epoll"], Call::SomeEpoll),
        (&["poll", "select", "wait_woken", "sk_wait", "unix_stream", "accept"], Call::SomeInput),
    ];
    let name = channel.as_deref().unwrap_or_default();
    let found = guesses.into_iter().find(|(parts, _)| parts.iter().any(|part| name.contains(part)));
    found.map_or(Call::Unknown(channel), |(_, call)| call)
}
