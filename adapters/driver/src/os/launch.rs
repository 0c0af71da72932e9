//! How a child comes under supervision.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io, iter};

use super::host::Host;
use super::kernel::{Kernel, Standing};
use super::spawn::{Image, Move};
use super::{Dispositions, Hindrance, Keeper, Process, Signal, Terms, Tree, threads};

/// The variable that names a child's control channel.
pub const CONTROL_FD: &str = "UNWEDGE_CONTROL_FD";

/// A child to start. Every descriptor in it must be close-on-exec, and is closed by the launch.
#[derive(Debug)]
pub struct Launch {
    /// A path, or a name to look for in the child's PATH (in ours, if it has none).
    pub program: OsString,
    /// The arguments after the program's name.
    pub args: Vec<OsString>,
    /// Variables to set, or with `None` to remove. The last change to a name wins.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Variables to set to the child's own id. With any, the child is forked, which is slower.
    pub own_pid: Vec<String>,
    /// Start from an empty environment instead of ours.
    pub env_clear: bool,
    /// Where it starts. A relative `program` is relative to this.
    pub cwd: Option<PathBuf>,
    /// Its stdin, stdout and stderr. `None` inherits ours.
    pub stdio: [Option<OwnedFd>; 3],
    /// Its end of the control channel, which [`CONTROL_FD`] will name.
    pub control: Option<OwnedFd>,
    /// Hold the tree with a keeper. Only Linux has one; elsewhere this is ignored.
    pub keeper: Option<Keeper>,
    /// Leave the child in our process group, and signal its tree process by process.
    pub share_group: bool,
    /// What a keeper sends to the tree if we die.
    pub terminate: Signal,
    /// Whether a keeper then sends that to the child first, and to the rest once it has exited.
    pub child_first: bool,
    /// How long a keeper then waits before it kills.
    pub orphan_grace: Duration,
    /// What the child leaves behind when it exits by itself is meant to live on.
    pub keep_leftovers: bool,
    /// A socket in a folder of its own, both of which a keeper removes if we die.
    pub notify_socket: Option<PathBuf>,
    /// The signals that it starts with blocked and ignored, for a caller that has changed its own.
    ///
    /// `None` means [`Dispositions::current`]. Without a keeper a signal stays ignored only if we
    /// ignore it too, and with one SIGCHLD never does.
    pub dispositions: Option<Dispositions>,
    /// Threads to start before the child, for [`spawn_thread`](super::spawn_thread) to use.
    pub threads: Vec<&'static str>,
    /// Use neither pidfds nor /proc, as on other systems.
    pub portable: bool,
}

impl Launch {
    /// Runs `program` in a group of its own, with all else inherited.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            own_pid: Vec::new(),
            env_clear: false,
            cwd: None,
            stdio: [None, None, None],
            control: None,
            keeper: None,
            share_group: false,
            terminate: Signal::TERM,
            child_first: false,
            orphan_grace: Duration::from_secs(5),
            keep_leftovers: false,
            notify_socket: None,
            dispositions: None,
            threads: Vec::new(),
            portable: false,
        }
    }

    /// Which descriptor goes where in the child, and the number that the control channel gets.
    fn descriptors(&mut self) -> io::Result<(Vec<Move>, Option<RawFd>)> {
        for fd in self.stdio.iter_mut().chain([&mut self.control]).flatten() {
            lift(fd)?;
        }
        let mut moves: Vec<_> = (self.stdio.iter().zip(0..))
            .filter_map(|(fd, to)| Some((fd.as_ref()?.as_raw_fd(), to)))
            .collect();
        let control = self.control.as_ref().map(|fd| {
            let to = vacancy(&[fd.as_raw_fd()]);
            moves.push((fd.as_raw_fd(), to));
            to
        });
        Ok((moves, control))
    }

    fn image(&self, control: Option<RawFd>) -> io::Result<Image> {
        let args = iter::once(&self.program).chain(&self.args);
        let path = env::var_os("PATH").map(|path| c_string(&[&path], "PATH"));
        let cwd = self.cwd.as_deref();
        let cwd = cwd.map(|cwd| c_string(&[cwd.as_os_str()], "the working directory"));
        Ok(Image {
            program: c_string(&[&self.program], "the program's name")?,
            args: (args.map(|arg| c_string(&[arg], "an argument"))).collect::<Result<_, _>>()?,
            env: self.environment(control)?,
            path: path.transpose()?,
            cwd: cwd.transpose()?,
            own_group: !self.share_group,
            dispositions: self.dispositions,
            own_pid: self.own_pid.clone(),
        })
    }

    pub(super) fn environment(&self, control: Option<RawFd>) -> io::Result<Vec<CString>> {
        let mut changes = BTreeMap::new();
        // A channel of our own that the child will not inherit must not be named to it.
        let ours = env::var(CONTROL_FD).ok().and_then(|fd| fd.parse().ok());
        if !ours.is_some_and(is_inherited) {
            changes.insert(OsStr::new(CONTROL_FD), None);
        }
        for (name, value) in &self.env {
            if value.is_some() && (name.is_empty() || name.as_bytes().contains(&b'=')) {
                return Err(invalid(format!("{name:?} cannot name a variable")));
            }
            changes.insert(name.as_os_str(), value.as_deref());
        }
        changes.extend(self.own_pid.iter().map(|name| (OsStr::new(name), None)));
        let control = control.map(|fd| OsString::from(fd.to_string()));
        if let Some(fd) = &control {
            changes.insert(OsStr::new(CONTROL_FD), Some(fd));
        }
        let entry = |name: &OsStr, value: &OsStr| {
            c_string(&[name, OsStr::new("="), value], "an environment variable")
        };
        ((!self.env_clear).then(env::vars_os).into_iter().flatten())
            .filter(|(name, _)| !changes.contains_key(name.as_os_str()))
            .map(|(name, value)| entry(&name, &value))
            .chain((changes.iter()).filter_map(|(name, value)| Some(entry(name, (*value)?))))
            .collect()
    }

    /// The system gives one error for a missing program and a missing working directory.
    fn explain(&self, error: io::Error) -> io::Error {
        let Some(cwd) = &self.cwd else { return error };
        match rustix::fs::access(cwd.join("."), rustix::fs::Access::EXEC_OK) {
            Ok(()) if !cwd.as_os_str().is_empty() => error,
            other => {
                let cause = other.err().map_or(error, io::Error::from);
                invalid(format!("cannot enter the working directory {cwd:?}: {cause}"))
            }
        }
    }
}

/// Starts a child, and returns once it runs its program or has failed to.
///
/// The kinds `NotFound` and `PermissionDenied` are always about the program itself.
pub fn launch(mut launch: Launch) -> io::Result<Box<dyn Process>> {
    let (moves, control) = launch.descriptors()?;
    #[cfg(target_os = "linux")]
    if let Some(keeper) = &launch.keeper {
        let kept = super::keeper::start(keeper, &launch, launch.image(control)?, &moves);
        if let Some(process) = kept.map_err(|error| launch.explain(error))? {
            return Ok(process);
        }
    }
    let image = launch.image(control)?;
    threads::reserve(&launch.threads)?;
    let host = Host { portable: launch.portable };
    let child = host.child(image.spawn(&moves).map_err(|error| launch.explain(error))?);
    let terms = Terms {
        own_group: !launch.share_group,
        adopted: false,
        keep_leftovers: launch.keep_leftovers,
    };
    let tree = Tree::new(host, child.pid(), child, terms);
    let refused = cfg!(target_os = "linux") && launch.keeper.is_some();
    Ok(Box::new(if refused { tree.hindered_by(Hindrance::NoSubreaper) } else { tree }))
}

/// Supervises a child that the caller has spawned and not yet waited for.
///
/// We never reap it: the caller does, once the [`Process`] has been released or destroyed.
pub fn adopt(pid: u32) -> io::Result<Box<dyn Process>> {
    let host = Host { portable: false };
    let child = (host.open(pid).ok())
        .filter(|child| host.peek(child) != Standing::Lost)
        .ok_or_else(|| invalid(format!("process {pid} is not an unreaped child of this one")))?;
    // SAFETY: the calls take no pointers.
    let (group, ours) = unsafe { (libc::getpgid(pid.cast_signed()), libc::getpgrp()) };
    let terms = Terms {
        own_group: group == pid.cast_signed() && group != ours,
        adopted: true,
        // We are not told, so nothing is killed that was not asked for.
        keep_leftovers: true,
    };
    Ok(Box::new(Tree::new(host, pid, child, terms)))
}

/// Moves `fd` clear of the standard three, where setting up the child's could overwrite it.
pub(super) fn lift(fd: &mut OwnedFd) -> io::Result<()> {
    if fd.as_raw_fd() < 3 {
        *fd = rustix::io::fcntl_dupfd_cloexec(&fd, 3)?;
    }
    Ok(())
}

/// The lowest number that is free in a child and not `taken`. Some shells cannot name one past 9.
pub(super) fn vacancy(taken: &[RawFd]) -> RawFd {
    let vacant = |fd: &RawFd| !taken.contains(fd) && !is_inherited(*fd);
    (3..RawFd::MAX).find(vacant).unwrap_or(RawFd::MAX)
}

fn is_inherited(fd: RawFd) -> bool {
    // SAFETY: the call only reads a flag, and fails on a number that is not open.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    flags >= 0 && flags & libc::FD_CLOEXEC == 0
}

fn c_string(parts: &[&OsStr], what: &str) -> io::Result<CString> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + 1);
    for part in parts {
        bytes.extend_from_slice(part.as_bytes());
    }
    CString::new(bytes).map_err(|_| invalid(format!("{what} contains a NUL byte")))
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
