//! Children that the caller spawned.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::{fmt, io};

use unwedge_core::{Exit, PeerKind, Policy, Sample, Time};

use super::spawn::{connect, prepare};
use super::tree_guard::TreeGuard;
use crate::engine::{Session, Shared};
use crate::process::{Process, TreeStatus};
use crate::sys::{Descriptor, Registration, Role, Signal, Standard};
use crate::{Containment, Error, Member, Output, Peer};

/// A child that a supervisor on the runtime `R` can take over.
///
/// Each adapter implements this for its runtime's child type.
pub trait Adoptable<R> {
    /// Takes the child over.
    ///
    /// # Errors
    /// If its status cannot be checked, or its pipes cannot be detached from their runtime.
    fn into_adoption(self) -> io::Result<Adoption>;
}

/// A child that is being taken over.
pub struct Adoption {
    standing: Result<u32, ExitStatus>,
    stdio: [Option<OwnedFd>; 3],
    reap: Option<Box<dyn FnOnce() + Send>>,
}

impl Adoption {
    /// A child that has not been waited for.
    ///
    /// Nothing may collect its status until `reap` is called, or its id could pass to a stranger.
    /// `reap` then should, without blocking.
    pub fn running(pid: u32, reap: impl FnOnce() + Send + 'static) -> Self {
        Self { standing: Ok(pid), stdio: [None, None, None], reap: Some(Box::new(reap)) }
    }

    /// A child whose status has been collected already.
    pub fn exited(status: ExitStatus) -> Self {
        Self { standing: Err(status), stdio: [None, None, None], reap: None }
    }

    /// Adds our ends of its stdin, stdout and stderr, where they are pipes.
    #[cfg(unix)]
    #[must_use]
    pub fn with_pipes(self, stdio: [Option<OwnedFd>; 3]) -> Self {
        Self { stdio, ..self }
    }
}

impl fmt::Debug for Adoption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adoption").field("standing", &self.standing).finish_non_exhaustive()
    }
}

impl<R> Adoptable<R> for Child {
    fn into_adoption(mut self) -> io::Result<Adoption> {
        let pipes = [
            self.stdin.take().map(Into::into),
            self.stdout.take().map(Into::into),
            self.stderr.take().map(Into::into),
        ];
        let adoption = match self.try_wait()? {
            Some(status) => Adoption::exited(status),
            None => Adoption::running(self.id(), move || drop(self.try_wait())),
        };
        Ok(adoption.with_pipes(pipes))
    }
}

pub(crate) fn adopt(
    shared: &Arc<Shared>,
    adoption: Adoption,
    policy: &Policy,
) -> Result<Peer, Error> {
    let Adoption { standing, stdio: [stdin, stdout, stderr], reap } = adoption;
    let mut tree = TreeGuard::new(match standing {
        Ok(pid) => crate::process::adopt(pid)?,
        Err(status) => {
            let exit = status.code().map(Exit::Code).or(status.signal().map(Exit::Signal));
            Box::new(Reaped(exit.unwrap_or(Exit::Unknown)))
        }
    });
    tree.reap = reap;

    // From here on, an error drops the tree, which kills it: the caller has no handle left.
    let guard = shared.reserve(false)?;
    let kind = PeerKind::command().cancellable(stdin.is_some());
    let open = |fd: Option<OwnedFd>, role| fd.map(|fd| Descriptor::open(fd, role)).transpose();
    let pipes =
        [open(stdin, Role::Writer)?, open(stdout, Role::Reader)?, open(stderr, Role::Reader)?];
    let reader = |which| prepare(which, Some(Output::stream()), None, &guard).1;
    let readers = [Standard::Stdout, Standard::Stderr].map(reader);
    let (child, mut mailbox) = connect(&guard, tree, readers, pipes, None)?;
    mailbox.pid = standing.ok();
    Session::start(guard, policy.clone(), kind, mailbox, child)
}

/// A child that was reaped before we had it. Its id may be a stranger's, so nothing is signalled.
#[derive(Debug)]
struct Reaped(Exit);

impl Process for Reaped {
    fn pid(&self) -> u32 {
        0
    }

    fn attach(&mut self, _: &Registration) -> io::Result<()> {
        Ok(())
    }

    fn status(&mut self, _: Time) -> TreeStatus {
        TreeStatus { exit: Some(self.0), empty: true, recheck: None }
    }

    fn signal_child(&mut self, _: Signal) {}

    fn signal_tree(&mut self, _: Time, _: Signal, _: bool) -> usize {
        0
    }

    fn sample(&mut self, _: Time) -> Option<Sample> {
        None
    }

    fn members(&mut self, _: Time) -> Vec<u32> {
        Vec::new()
    }

    fn describe(&mut self, _: Time) -> Vec<Member> {
        Vec::new()
    }

    fn containment(&self) -> Containment {
        Containment::Child
    }

    fn release(self: Box<Self>) {}

    fn destroy(self: Box<Self>) {}
}
