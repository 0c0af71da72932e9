//! The keeper's own life.
//!
//! It is a subreaper, so every orphan of the tree becomes its child: the tree is empty exactly
//! when the keeper has no children. It runs with every signal blocked, on one thread until it is
//! asked for a relay.

use std::ffi::{CStr, OsStr};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};
use unwedge_core::Time;

use super::link::{Heard, Link, Plan, Report, Request};
use super::relays::Relays;
use crate::process::Degradation;
use crate::process::main_process::MOST_NAMED;
use crate::process::member::Degradations;
use crate::process::trace::Trace;
use crate::sys::host::Host;
use crate::sys::kernel::{Fault, Kernel, Stat};
use crate::sys::linux::procfs;
use crate::sys::unix::dispositions;
use crate::sys::unix::dispositions::bit;
use crate::sys::unix::signal::LAST;
use crate::sys::unix::spawn::Move;
use crate::sys::{host, now};

/// However short the grace, a reader gets this long to take the last output of a removed tree.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// Starts the child and holds its tree, until that is empty or released.
pub(super) fn serve(link: Link, plan: &Plan, moves: &[Move]) {
    let errno = |error: io::Error| error.raw_os_error().unwrap_or(libc::EINVAL);
    let owner = process::getppid();
    let started = prepare(plan).map_err(|error| Report::Unfit(errno(error))).and_then(|alarm| {
        match plan.image.spawn(moves) {
            Ok(child) => Ok((alarm, child)),
            Err(error) => Err(Report::Failed(errno(error))),
        }
    });
    let (alarm, child) = match started {
        Ok(started) => started,
        Err(report) => return drop(link.send(report, &[])),
    };
    withdraw([link.as_fd().as_raw_fd(), alarm.as_raw_fd()]);
    let keeper = Keeper {
        plan,
        host: Host { portable: plan.portable },
        link,
        alarm,
        owner,
        attended: true,
        child: Some(child),
        group: plan.image.own_group.then_some(child),
        stage: Stage::Watching,
        mains: Vec::new(),
        sync_requested: false,
        relays: Relays::default(),
        rest_to_terminate: false,
        degradations: Degradations::default(),
    };
    keeper.report(Report::Started(child.as_raw_pid().unsigned_abs()));
    keeper.run();
}

/// Becomes a subreaper, and returns a descriptor that is readable after SIGCHLD or SIGCONT.
fn prepare(plan: &Plan) -> io::Result<OwnedFd> {
    let ignored = plan.image.dispositions.unwrap_or_default().ignored;
    for signal in (1..=LAST).filter(|&signal| ignored & bit(signal) != 0) {
        dispositions::set_ignored(signal, true);
    }
    dispositions::set_ignored(libc::SIGCHLD, false);
    process::set_child_subreaper(Some(process::getpid()))?;
    set_name(crate::sys::KEEPER_NAME);
    // A fork of the owner can hold the link open after its death. This also comes when the thread
    // that spawned us ends, so it only prompts a look at who our parent is. It is SIGCONT because
    // nobody else would continue a keeper that is stopped when its owner dies.
    process::set_parent_process_death_signal(Some(process::Signal::CONT))?;
    let set = dispositions::set_of(bit(libc::SIGCHLD) | bit(libc::SIGCONT));
    // SAFETY: `set` is initialised, and a descriptor that the call returns is new.
    unsafe {
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

/// Lets go of all that was only needed to start the child, except the descriptors in `kept`.
fn withdraw(mut kept: [RawFd; 2]) {
    // In the owner's session we would die with its group, or keep the child's group from being
    // orphaned, which leaves it stopped for good after a Ctrl-Z that no shell is there to undo.
    let _ = process::setsid();
    let _ = process::chdir(c"/");
    kept.sort_unstable();
    let mut first = 0;
    for fd in kept {
        close_range(first, fd - 1);
        first = fd + 1;
    }
    close_range(first, RawFd::MAX);
}

fn typed(signal: i32) -> crate::Signal {
    crate::Signal::from_number(signal).unwrap_or(crate::Signal::PROBE)
}

fn set_name(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

fn close_range(first: RawFd, last: RawFd) {
    // SAFETY: whatever owns these descriptors is never used or dropped in a keeper.
    if first > last || unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } == 0 {
        return;
    }
    // Before Linux 5.9.
    let open = procfs::ids_in("/proc/self/fd").unwrap_or_else(|_| {
        let limit = process::getrlimit(process::Resource::Nofile).current;
        (0..limit.map_or(1 << 20, |limit| limit.min(1 << 20) as u32)).collect()
    });
    for fd in open.into_iter().map(u32::cast_signed) {
        if (first..=last).contains(&fd) {
            // SAFETY: as above.
            unsafe { libc::close(fd) };
        }
    }
}

struct Keeper<'a> {
    plan: &'a Plan,
    host: Host,
    link: Link,
    alarm: OwnedFd,
    owner: Option<Pid>,
    /// Whether the owner is still there to say what to do.
    attended: bool,
    /// The child, until it is reaped.
    child: Option<Pid>,
    /// The child's own group, until we have no child in it.
    group: Option<Pid>,
    stage: Stage,
    /// The members whose exits are reported as the child's is.
    mains: Vec<Stat>,
    sync_requested: bool,
    relays: Relays,
    /// Whether the child has been asked to end, and the others are to be once it has.
    rest_to_terminate: bool,
    degradations: Degradations,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Watching,
    /// The owner has had the tree told to end.
    Terminated,
    /// The owner is gone, and the tree has until then.
    Grace(Time),
    /// Since then, whatever is found is killed.
    Killing(Time),
    Released,
}

impl Keeper<'_> {
    fn run(mut self) {
        while self.reap() {
            if std::mem::take(&mut self.sync_requested) {
                self.report(Report::Synced);
            }
            self.obey();
            if self.attended && process::getppid() != self.owner {
                // Its last words may have come since we listened.
                self.obey();
                self.on_owner_exit();
            }
            if !self.attended && self.child.is_none() && std::mem::take(&mut self.rest_to_terminate)
            {
                self.signal_tree(self.plan.terminate, true);
            }
            let now = now();
            if matches!(self.stage, Stage::Grace(until) if now >= until) {
                self.stage = Stage::Killing(now);
            }
            let timeout = match self.stage {
                Stage::Released => break,
                _ if self.sync_requested => Some(Duration::ZERO),
                Stage::Watching | Stage::Terminated => None,
                Stage::Grace(until) => Some(until.since(now)),
                Stage::Killing(since) => {
                    self.signal_tree(libc::SIGKILL, false);
                    // Each death wakes us anyway; what will not die gets ever less attention.
                    let pause = now.since(since) / 4;
                    Some(pause.clamp(Duration::from_millis(2), Duration::from_secs(60)))
                }
            };
            self.wait(timeout);
        }
        self.finish();
    }

    /// Reaps what has exited and tells of the child. Returns whether anything is left.
    fn reap(&mut self) -> bool {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        // One that another member has reaped must not be mistaken for a successor to its id.
        self.mains.retain(|main| self.host.stat(main.pid).is_ok_and(|now| now.is(main)));
        let (mut stopped, mut exited) = (None, None);
        let inhabited = loop {
            let (pid, status) = match process::wait(options) {
                Ok(Some(found)) => found,
                Err(Errno::INTR) => continue,
                Ok(None) => break true,
                Err(_) => break false,
            };
            let exit = (status.exit_status().map(Report::Exited))
                .or(status.terminating_signal().map(Report::Killed));
            let is_it = |main: &Stat| main.pid == pid.as_raw_pid().unsigned_abs();
            if Some(pid) == self.child {
                self.child = self.child.filter(|_| exit.is_none());
                stopped = Some(Report::Stopped(status.stopping_signal()));
                exited = exited.or(exit);
            } else if exit.is_some() && self.mains.iter().any(is_it) {
                self.mains.retain(|main| !is_it(main));
                exited = exit;
            }
        };
        if !inhabited {
            self.report(Report::Empty);
        }
        if let Some(news) = exited.or(stopped) {
            self.report(news);
        }
        // A child of ours in the group, even a dead one, keeps its id from being reused.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.group = self.group.filter(|&group| {
            self.child.is_some() || process::waitid(WaitId::Pgid(Some(group)), peek).is_ok()
        });
        inhabited
    }

    fn obey(&mut self) {
        while self.attended {
            match self.link.receive(false) {
                Heard::Nothing => break,
                Heard::Closed | Heard::Message(Request::Plan(_) | Request::Start, _) => {
                    self.on_owner_exit()
                }
                Heard::Message(Request::SignalChild(signal), _) => self.signal_child(signal),
                Heard::Message(Request::SignalGroup(signal), _) => self.signal_group(signal),
                Heard::Message(Request::SignalTree { signal, resume }, _) => {
                    if signal == libc::SIGKILL {
                        self.stage = Stage::Killing(now());
                        continue;
                    }
                    if signal == self.plan.terminate {
                        self.note_terminated(false);
                    }
                    self.signal_tree(signal, resume);
                }
                Heard::Message(Request::Terminating, _) => self.note_terminated(true),
                Heard::Message(Request::Main(pid), _) => {
                    self.mains.drain(..self.mains.len().saturating_sub(MOST_NAMED - 1));
                    self.mains.extend(self.host.stat(pid));
                }
                Heard::Message(Request::Sync, _) => self.sync_requested = true,
                Heard::Message(Request::Relay, fds) => self.relays.start(fds),
                Heard::Message(Request::ShareOutput(stream), fds) => self.relays.share(stream, fds),
                Heard::Message(Request::UnshareOutput(stream), _) => self.relays.unshare(stream),
                Heard::Message(Request::Release, _) => {
                    (self.attended, self.rest_to_terminate) = (false, false);
                    self.relays.unshare_all();
                    if !matches!(self.stage, Stage::Killing(_)) {
                        self.stage = Stage::Released;
                    }
                }
            }
        }
    }

    fn note_terminated(&mut self, only_the_child: bool) {
        self.rest_to_terminate = only_the_child;
        if self.stage == Stage::Watching {
            self.stage = Stage::Terminated;
        }
    }

    /// Goes on without the owner, which did not release the tree.
    fn on_owner_exit(&mut self) {
        if !std::mem::take(&mut self.attended) {
            return;
        }
        if let Some(socket) = self.plan.notify_socket.as_deref().map(OsStr::from_bytes) {
            let _ = fs::remove_file(socket);
            let _ = Path::new(socket).parent().map(fs::remove_dir);
        }
        self.relays.take_over();
        let grace = Stage::Grace(now() + self.plan.orphan_grace);
        let over = self.child.is_none() && self.mains.is_empty();
        self.stage = match self.stage {
            Stage::Watching if self.plan.keep_leftovers && over => Stage::Released,
            Stage::Watching if self.plan.child_first => {
                self.signal_child(self.plan.terminate);
                self.signal_tree(libc::SIGCONT, false);
                self.rest_to_terminate = true;
                grace
            }
            Stage::Watching => {
                self.signal_tree(self.plan.terminate, true);
                grace
            }
            // Many programs take a second request as an order to skip their clean-up.
            Stage::Terminated => grace,
            other => other,
        };
    }

    fn signal_child(&mut self, signal: i32) {
        if let Some(child) = self.child {
            self.signal_own(child.as_raw_pid().unsigned_abs(), signal);
        }
    }

    fn signal_group(&mut self, signal: i32) {
        if self.group.is_none_or(|group| host::kill_group(group, signal).is_err()) {
            self.signal_child(signal);
        }
    }

    /// Signals a child of ours, which needs no proof: only we can free its id.
    fn signal_own(&mut self, pid: u32, signal: i32) {
        let by_id = Host { portable: true };
        if by_id.open(pid).and_then(|own| by_id.kill(&own, typed(signal))) == Err(Fault::Denied) {
            self.degradations.note(Degradation::NotPermitted(pid));
        }
    }

    fn signal_tree(&mut self, signal: i32, resume: bool) {
        let host = self.host;
        let us = host.has_procfs().then(|| host.stat(std::process::id()).ok());
        let us = us.flatten();
        if signal == libc::SIGKILL {
            // Quick enough to catch a process that forks and exits without pause.
            let children = us.and_then(|us| host.children(&us).ok());
            for pid in children.filter(|_| procfs::lists_children()).unwrap_or_default() {
                self.signal_own(pid, signal);
            }
        }
        let mut trace = Trace::default();
        if let Some(us) = &us {
            trace.descend(&host, Some(us));
        }
        let group = self.group.map(|group| group.as_raw_pid().unsigned_abs());
        let child = self.child.map(|child| child.as_raw_pid().unsigned_abs());
        let unseen = trace.alive().all(|member| Some(member.pid) != child);
        let mut spared = if resume { trace.nested() } else { Default::default() };
        for signal in [signal].into_iter().chain(resume.then_some(libc::SIGCONT)) {
            let is_spared = |member: &Stat| spared.contains(&member.pid);
            let grouped = !trace.alive().any(|it| is_spared(it) && Some(it.group) == group)
                && (self.group).is_some_and(|group| host::kill_group(group, signal).is_ok());
            if signal == libc::SIGKILL || unseen && !grouped {
                self.signal_child(signal);
            }
            let outside = |member: &Stat| !grouped || Some(member.group) != group;
            trace.signal(
                &host,
                typed(signal),
                |it| outside(it) && !is_spared(it),
                &mut self.degradations,
            );
            spared.clear();
        }
    }

    fn wait(&mut self, timeout: Option<Duration>) {
        while let Some(degradation) = self.degradations.next() {
            if let Degradation::NotPermitted(pid) = degradation {
                self.report(Report::NotPermitted(pid));
            }
        }
        let mut fds = [self.alarm.as_fd(), self.link.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let watched = &mut fds[..1 + usize::from(self.attended)];
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(watched, timeout.as_ref());
        let _ = rustix::io::read(&self.alarm, &mut [0; size_of::<libc::signalfd_siginfo>()]);
    }

    /// Stays for as long as there is something to relay.
    fn finish(mut self) {
        // What is left under us no longer has a supervisor to pass on a request to end.
        set_name(c"output-relay");
        // From here a request fails, and the owner keeps its descriptors; one on its way is met.
        let _ = self.link.0.shutdown(Shutdown::Read);
        while let Heard::Message(request, fds) = self.link.receive(false) {
            if matches!(request, Request::Relay) {
                self.relays.start(fds);
            }
        }
        if !self.relays.is_empty() {
            // The kernel reaps for us from now on.
            dispositions::set_ignored(libc::SIGCHLD, true);
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
        }
        let removed = matches!(self.stage, Stage::Grace(_) | Stage::Killing(_));
        self.relays.finish(removed.then(|| now() + self.plan.orphan_grace.max(LEAST_PATIENCE)));
    }

    fn report(&self, report: Report) {
        // If the owner is gone, the next read says so.
        if self.attended {
            let _ = self.link.send(report, &[]);
        }
    }
}
