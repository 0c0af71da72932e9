//! The signals that a child starts with blocked or ignored.

use std::mem::{self, MaybeUninit};
use std::ptr;

use serde::{Deserialize, Serialize};

use super::signal::LAST;

/// Which signals are blocked and which are ignored. Bit `n - 1` stands for signal `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispositions {
    pub(crate) blocked: u64,
    pub(crate) ignored: u64,
}

impl Dispositions {
    /// The calling thread's mask, and the signals that the process ignores.
    ///
    /// Rust's runtime ignores SIGPIPE before `main`, which hides how it was inherited, so it is
    /// taken to be at its default. See [`Dispositions::ignoring`].
    pub fn current() -> Self {
        let mask = change_mask(libc::SIG_BLOCK, &set_of(0));
        let mut current = Self::default();
        for signal in 1..=LAST {
            // SAFETY: `mask` is an initialised set, and an unknown signal only returns -1.
            if unsafe { libc::sigismember(&mask, signal) } == 1 {
                current.blocked |= bit(signal);
            }
            if signal != libc::SIGPIPE && is_ignored(signal) {
                current.ignored |= bit(signal);
            }
        }
        current
    }

    /// The same, with `signal` ignored too.
    #[must_use]
    pub fn ignoring(mut self, signal: crate::sys::Signal) -> Self {
        self.ignored |= bit(signal.number());
        self
    }
}

/// Blocks every signal on this thread until it is dropped.
pub(crate) struct AllBlocked(libc::sigset_t);

impl AllBlocked {
    pub(crate) fn new() -> Self {
        Self(change_mask(libc::SIG_SETMASK, &set_of(u64::MAX)))
    }
}

impl Drop for AllBlocked {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, &self.0);
    }
}

/// The bit that stands for a signal.
pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The set of these signals, without those that the C library reserves.
pub fn set_of(bits: u64) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the set is zeroed and then emptied, and an unknown signal only returns -1.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in (1..=LAST).filter(|&signal| bits & bit(signal) != 0) {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// As [`set_of`], for the signals that `posix_spawn` is to reset to their default.
pub(crate) fn defaults_of(bits: u64) -> libc::sigset_t {
    let mut set = set_of(bits);
    // glibc leaves its two reserved signals ignored in the child unless they are in this set,
    // and `sigaddset` refuses to put them there.
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        let words = (&raw mut set).cast::<libc::c_ulong>();
        for index in [31, 32] {
            let word = (index / libc::c_ulong::BITS) as usize;
            // SAFETY: glibc's set is an array of `c_ulong` with 1,024 bits.
            unsafe { *words.add(word) |= 1 << (index % libc::c_ulong::BITS) };
        }
    }
    set
}

/// Ignores `signal` in this process, or restores its default. Never call it in a host.
pub(crate) fn set_ignored(signal: i32, ignored: bool) {
    let action = if ignored { libc::SIG_IGN } else { libc::SIG_DFL };
    // SAFETY: neither action runs any code of ours.
    unsafe { libc::signal(signal, action) };
}

/// Whether this process ignores the signal.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action changes nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Changes this thread's mask as `how` says, and returns the one before.
pub fn change_mask(how: i32, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of(0);
    // SAFETY: `signals` is an initialised set, and `old` is writable.
    unsafe { libc::pthread_sigmask(how, signals, &mut old) };
    old
}
