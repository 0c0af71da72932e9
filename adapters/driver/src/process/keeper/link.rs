//! What an owner and its keeper say to each other, over a socket pair.
//!
//! The two may be of different releases. So messages are only ever added at the end of their enums,
//! the plan only grows at its end, and an owner asks for nothing past its keeper's [`REVISION`].

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, send, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys::unix::spawn::Image;

/// The first argument of a program that is started as a keeper. The socket's number follows.
pub(super) const MARKER: &str = "--unwedge-keeper-1";

/// What follows [`Report::Hello`]. The first release left a zero there.
pub(super) const REVISION: u8 = 1;

/// Every message is padded to this size, so that it is sent and received whole.
const SIZE: usize = 16;
/// Far more than `execve` accepts.
const MAX_PLAN: u32 = 64 << 20;
const FD_SPACE: usize = rustix::cmsg_space!(ScmRights(2));

/// All that a keeper needs to know.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) image: Image,
    pub(super) terminate: i32,
    pub(super) orphan_grace: Duration,
    pub(super) keep_leftovers: bool,
    pub(super) portable: bool,
    pub(super) notify_socket: Option<Vec<u8>>,
    /// From revision 1, after the rest.
    #[serde(skip)]
    pub(super) child_first: bool,
}

/// From the owner.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// A [`Plan`] of this many bytes follows.
    Plan(u32),
    SignalChild(i32),
    SignalTree {
        signal: i32,
        resume: bool,
    },
    /// Comes with a source, and perhaps a destination.
    Relay,
    /// Let the tree live on.
    Release,
    SignalGroup(i32),
    /// To a keeper that was forked: the owner is ready for the child to start.
    Start,
    /// Comes with the source of this stream of the child's, and perhaps a destination.
    ShareOutput(u8),
    UnshareOutput(u8),
    /// The main process has been asked to end, and the rest of the tree has not.
    Terminating,
    /// Report the exit of this member as that of the child.
    Main(u32),
    /// Answer with [`Report::Synced`], once all that has exited by now has been reported.
    Sync,
}

impl Request {
    /// The first revision that knows it.
    pub(super) fn revision(self) -> u8 {
        match self {
            Self::Plan(_)
            | Self::SignalChild(_)
            | Self::SignalTree { .. }
            | Self::Relay
            | Self::Release
            | Self::SignalGroup(_) => 0,
            _ => 1,
        }
    }
}

/// From the keeper.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Report {
    /// It is a keeper, and awaits its plan.
    Hello,
    Started(u32),
    /// The child could not be started, for this `errno`.
    Failed(i32),
    /// The keeper could not set itself up, for this `errno`.
    Unfit(i32),
    /// The child is stopped by this signal, or has been continued.
    Stopped(Option<i32>),
    Exited(i32),
    Killed(i32),
    NotPermitted(u32),
    /// Nothing is left, and the keeper is leaving. If the child was the last to go, this comes
    /// before its exit, so that the owner never takes it to have left something behind.
    Empty,
    Synced,
}

/// The result of a read.
pub(super) enum Heard<T> {
    Message(T, Vec<OwnedFd>),
    /// Nothing yet.
    Nothing,
    /// The other side is gone, or makes no sense.
    Closed,
}

/// One end of the socket pair.
#[derive(Debug)]
pub(super) struct Link(pub(super) UnixStream);

impl Link {
    pub(super) fn send(&self, message: impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut bytes = [0; SIZE];
        postcard::to_slice(&message, &mut bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        let mut space = [MaybeUninit::uninit(); FD_SPACE];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() {
            rights.push(SendAncillaryMessage::ScmRights(fds));
        }
        let bytes = [IoSlice::new(&bytes)];
        retry_on_intr(|| sendmsg(&self.0, &bytes, &mut rights, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// The next message. With `wait`, it blocks for as long as the socket's timeout allows.
    pub(super) fn receive<T: DeserializeOwned>(&self, wait: bool) -> Heard<T> {
        let mut bytes = [0; SIZE];
        let mut space = [MaybeUninit::uninit(); FD_SPACE];
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        let mut flags = RecvFlags::CMSG_CLOEXEC;
        flags.set(RecvFlags::DONTWAIT, !wait);
        let into = &mut [IoSliceMut::new(&mut bytes)];
        match retry_on_intr(|| recvmsg(&self.0, into, &mut rights, flags)) {
            Ok(received) if received.bytes == SIZE => {}
            Err(Errno::AGAIN) => return Heard::Nothing,
            _ => return Heard::Closed,
        }
        let mut fds = Vec::new();
        for message in rights.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                fds.extend(received);
            }
        }
        postcard::from_bytes(&bytes).map_or(Heard::Closed, |message| Heard::Message(message, fds))
    }

    pub(super) fn send_plan(&self, plan: &Plan) -> io::Result<()> {
        let whole = (plan, plan.child_first, &plan.image.own_pid);
        let bytes =
            postcard::to_extend(&whole, Vec::new()).map_err(|_| io::ErrorKind::InvalidData)?;
        let length = u32::try_from(bytes.len()).ok().filter(|&n| n <= MAX_PLAN);
        self.send(Request::Plan(length.ok_or(Errno::TOOBIG)?), &[])?;
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            rest = &rest[retry_on_intr(|| send(&self.0, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    pub(super) fn receive_plan(&self) -> Option<Plan> {
        let Heard::Message(Request::Plan(length @ ..=MAX_PLAN), _) = self.receive(true) else {
            return None;
        };
        let mut bytes = vec![0; length as usize];
        (&self.0).read_exact(&mut bytes).ok()?;
        let (mut plan, rest) = postcard::take_from_bytes::<Plan>(&bytes).ok()?;
        if !rest.is_empty() {
            (plan.child_first, plan.image.own_pid) = postcard::from_bytes(rest).ok()?;
        }
        Some(plan)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
