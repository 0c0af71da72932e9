//! A timer that continues this process if it is stopped.

use std::time::Duration;

/// Whatever stopped us may do so again.
#[cfg(target_os = "linux")]
const REPEAT: Duration = Duration::from_millis(250);

/// A timer of the kernel's that sends us SIGCONT. It lasts as long as the process.
#[derive(Debug)]
pub struct Alarm(#[cfg(target_os = "linux")] usize);

#[cfg(target_os = "linux")]
impl Alarm {
    pub fn new() -> Option<Self> {
        // SAFETY: All zeroes is a valid `sigevent`, and both pointers are to live locals.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
            let mut timer = std::ptr::null_mut();
            let made = libc::timer_create(libc::CLOCK_BOOTTIME, &mut event, &mut timer) == 0;
            made.then(|| Self(timer.expose_provenance()))
        }
    }

    /// Has it fire after `delay` and then again and again; or with `None`, not at all.
    pub fn set(&self, delay: Option<Duration>) {
        let write = |time: &mut libc::timespec, span: Duration| {
            time.tv_sec = span.as_secs().min(i32::MAX as u64) as _;
            time.tv_nsec = span.subsec_nanos() as _;
        };
        // SAFETY: All zeroes is a timer that is off. The timer exists, and the old value may be null.
        unsafe {
            let mut setting: libc::itimerspec = std::mem::zeroed();
            if let Some(delay) = delay {
                write(&mut setting.it_value, delay.max(Duration::from_nanos(1)));
                write(&mut setting.it_interval, REPEAT);
            }
            let timer = std::ptr::with_exposed_provenance_mut(self.0);
            libc::timer_settime(timer, 0, &setting, std::ptr::null_mut());
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Alarm {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn set(&self, _: Option<Duration>) {}
}
