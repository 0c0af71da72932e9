//! The world as the loop sees it, and the real one.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::Errno;
use unwedge_core::{Command, PeerId, Time};

use super::notify::NotifySocket;
use super::{Descriptor, Dispositions, Launch, Pipe, Process, Role, Stat, spawn_thread};
use crate::Error;

/// A clock, and a way to start children.
pub trait Os: Send + Sync + 'static {
    /// The time.
    fn now(&self) -> Time;

    /// Blocks. Only a loop that is being dropped does this.
    fn pause(&self, span: Duration);

    /// Starts a child.
    fn spawn(&self, spec: Spec) -> Result<Spawned, Error>;

    /// As [`Os::spawn`], for the loop, which must not wait for a program to load.
    fn spawn_later(
        &self,
        spec: Spec,
        done: Box<dyn FnOnce(Result<Spawned, Error>) + Send>,
    ) -> io::Result<()> {
        done(self.spawn(spec));
        Ok(())
    }

    /// The live process with this id, to be read and never signalled.
    fn find_process(&self, pid: u32) -> io::Result<Stat>;

    /// Hears each of the core's commands, just before the loop carries it out.
    fn overhear(&self, _: PeerId, _: &Command) {}
}

/// A child to start.
#[derive(Debug)]
pub struct Spec {
    /// The program and its terms, with no descriptors yet.
    pub launch: Launch,
    /// Its stdin, stdout and stderr.
    pub stdio: [Wiring; 3],
    /// Whether it gets a control channel.
    pub control: bool,
    /// Whether it gets an sd_notify socket.
    pub notify: bool,
}

/// What one of a child's standard streams is connected to.
#[derive(Debug)]
pub enum Wiring {
    /// Ours.
    Inherit,
    /// The null device.
    Null,
    /// A new pipe.
    Pipe,
    /// Our end and the child's of something that is already open.
    Ends(OwnedFd, OwnedFd),
    /// Whatever its stdout is.
    ItsStdout,
    /// Our stderr.
    OurStderr,
}

/// A child that has been started, and our ends of what it is connected to.
#[derive(Debug)]
pub struct Spawned {
    /// Its tree.
    pub process: Box<dyn Process>,
    /// Its stdin, stdout and stderr, where they are pipes.
    pub stdio: [Option<Box<dyn Pipe>>; 3],
    /// Its control channel.
    pub channel: Option<Box<dyn Pipe>>,
    /// Its sd_notify socket, from which each read is one datagram.
    pub notify: Option<Box<dyn Pipe>>,
}

/// The real operating system.
#[derive(Debug)]
pub(crate) struct System;

impl Os for System {
    fn now(&self) -> Time {
        super::now()
    }

    fn pause(&self, span: Duration) {
        std::thread::sleep(span);
    }

    fn spawn_later(
        &self,
        mut spec: Spec,
        done: Box<dyn FnOnce(Result<Spawned, Error>) + Send>,
    ) -> io::Result<()> {
        // The new thread has every signal blocked, which the child must not inherit.
        spec.launch.dispositions.get_or_insert_with(Dispositions::current);
        spawn_thread("unwedge-spawn", move || done(Self.spawn(spec))).map(drop)
    }

    fn find_process(&self, pid: u32) -> io::Result<Stat> {
        if pid == std::process::id() {
            let reason = "the supervisor cannot be watched, since watching is work of its own";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        super::find_process(pid)
    }

    fn spawn(&self, Spec { mut launch, stdio, control, notify }: Spec) -> Result<Spawned, Error> {
        let mut ours = [None, None, None];
        for (number, wiring) in stdio.into_iter().enumerate() {
            (ours[number], launch.stdio[number]) = wire(number, wiring, &launch.stdio[1])?;
        }
        let mut channel = None;
        if control {
            let (our_end, their_end) = UnixStream::pair()?;
            channel = Some(Descriptor::open(our_end, Role::Socket)?);
            launch.control = Some(their_end.into());
        }
        let notify = notify.then(NotifySocket::bind).transpose()?.map(|(socket, path)| {
            launch.notify_socket = Some(path.clone());
            launch.env.push(("NOTIFY_SOCKET".into(), Some(path.into())));
            socket
        });
        let program = launch.program.clone();
        let process =
            super::launch(launch).map_err(|error| match is_about_the_program(&error) {
                true => Error::Exec { program, error },
                false => Error::Io(error),
            })?;
        Ok(Spawned { process, stdio: ours, channel, notify })
    }
}

type Wired = (Option<Box<dyn Pipe>>, Option<OwnedFd>);

/// Our end and the child's, for its descriptor `number`.
fn wire(number: usize, wiring: Wiring, its_stdout: &Option<OwnedFd>) -> io::Result<Wired> {
    let (ours, theirs): (OwnedFd, OwnedFd) = match (wiring, its_stdout) {
        (Wiring::Inherit, _) => return Ok((None, None)),
        (Wiring::Null, _) => {
            let null = File::options().read(number == 0).write(number != 0).open("/dev/null")?;
            return Ok((None, Some(null.into())));
        }
        (Wiring::ItsStdout, Some(stdout)) => return Ok((None, Some(stdout.try_clone()?))),
        (Wiring::ItsStdout, None) => {
            return Ok((None, Some(io::stdout().as_fd().try_clone_to_owned()?)));
        }
        (Wiring::OurStderr, _) => {
            return Ok((None, Some(io::stderr().as_fd().try_clone_to_owned()?)));
        }
        (Wiring::Ends(ours, theirs), _) => (ours, theirs),
        (Wiring::Pipe, _) => match io::pipe()? {
            (reader, writer) if number == 0 => (writer.into(), reader.into()),
            (reader, writer) => (reader.into(), writer.into()),
        },
    };
    let role = if number == 0 { Role::Writer } else { Role::Reader };
    Ok((Some(Descriptor::open(ours, role)?), Some(theirs)))
}

/// Whether the fault lies with the program, and not with our own resources or arguments.
fn is_about_the_program(error: &io::Error) -> bool {
    const OURS: [Errno; 4] = [Errno::AGAIN, Errno::NOMEM, Errno::MFILE, Errno::NFILE];
    match Errno::from_io_error(error) {
        Some(errno) => !OURS.contains(&errno),
        None => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied),
    }
}
