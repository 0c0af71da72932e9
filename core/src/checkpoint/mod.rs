//! A supervisor's state as bytes, and the way back. `docs/journal.md` specifies the bytes.

mod check;
pub(crate) mod codec;
pub(crate) mod state;
mod vocabulary;

use alloc::vec::Vec;
use core::time::Duration;

use crate::{Command, PeerId, Supervisor, Time};
use codec::{Flaw, Stored};
use state::State;

const MAGIC: &[u8] = b"\x89unwedge checkpoint\n";

/// The newest version of the format, of checkpoints and of journals alike.
pub(crate) const VERSION: u32 = 1;

/// Commands, each with the peer that it is for.
pub(crate) type Commands = Vec<(PeerId, Command)>;

/// Everything that a [`Supervisor`] knows, in a form that every later release can read.
///
/// It holds policies, times and health, and nothing that a peer said or wrote. Two checkpoints are
/// equal if they hold the same state.
///
/// ```
/// use std::time::Duration;
/// use unwedge_core::{Checkpoint, Health, PeerKind, Policy, Supervisor, Time};
///
/// let mut supervisor = Supervisor::new();
/// let peer = supervisor.add(Time::ZERO, &Policy::default(), PeerKind::command())?;
/// let saved = supervisor.checkpoint().to_bytes();
///
/// // An hour with nobody watching is not held against the peer.
/// let later = Time::ZERO + Duration::from_secs(3600);
/// let mut supervisor = Supervisor::restore(&Checkpoint::from_bytes(&saved)?, later)?;
/// supervisor.handle_timeout(later);
/// assert_eq!(supervisor.health(peer), Some(Health::Healthy));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub(crate) state: State,
    pub(crate) unpolled: Commands,
}

impl Checkpoint {
    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    ///
    /// # Errors
    /// If the bytes are not a whole and valid checkpoint, or need a newer release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CheckpointError> {
        let rest = bytes.strip_prefix(MAGIC).ok_or(CheckpointError::NotACheckpoint)?;
        let intact = rest
            .split_last_chunk()
            .filter(|(body, checksum)| crc32fast::hash(body) == u32::from_be_bytes(**checksum));
        let (mut body, _) = intact.ok_or(CheckpointError::Damaged("its checksum is wrong"))?;
        take_version(&mut body)?;
        let (state, unpolled) = <(State, Commands)>::take_all(body)?;
        state.check()?;
        Ok(Self { state, unpolled })
    }

    /// The checkpoint as bytes, with a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        VERSION.put(&mut bytes);
        self.state.put(&mut bytes);
        self.unpolled.put(&mut bytes);
        let checksum = crc32fast::hash(&bytes[MAGIC.len()..]);
        bytes.extend_from_slice(&checksum.to_be_bytes());
        bytes
    }

    /// The latest time that the supervisor had been told.
    pub fn time(&self) -> Time {
        Time::from_nanos(self.state.real)
    }

    /// The peers that had not had their outcome. Their ids stay good after a restore.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.state.live_peers().map(|(id, _)| id)
    }
}

impl Supervisor {
    /// Its whole state, with the commands that have not been polled yet.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { state: State::of(self), unpolled: self.commands.iter().copied().collect() }
    }

    /// A supervisor that carries on from `checkpoint`, and decides as the original would have.
    ///
    /// All the time from the checkpoint to `now` is unobserved: it counts toward deadlines, and
    /// not toward silence or grace.
    ///
    /// # Errors
    /// If `now` is before the checkpoint. The clock then has a new epoch, as after a reboot, and
    /// no limit would lapse until it caught up. Count on from [`Checkpoint::time`] instead.
    pub fn restore(checkpoint: &Checkpoint, now: Time) -> Result<Self, CheckpointError> {
        if now < checkpoint.time() {
            return Err(CheckpointError::Early(checkpoint.time().since(now)));
        }
        let mut supervisor = checkpoint.state.revive();
        supervisor.commands.extend(&checkpoint.unpolled);
        supervisor.clock.skip(now.as_nanos(), u64::MAX);
        Ok(supervisor)
    }
}

/// Takes a version off the front of `from`. Nothing after a newer one can be understood.
pub(crate) fn take_version(from: &mut &[u8]) -> Result<(), Flaw> {
    match u32::take(from)? {
        0 => Err(Flaw::Malformed("its version is zero")),
        1..=VERSION => Ok(()),
        newer => Err(Flaw::Version(newer)),
    }
}

/// Why a [`Checkpoint`] could not be read or restored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The bytes are something else.
    #[error("this is not an unwedge checkpoint")]
    NotACheckpoint,
    /// The bytes have changed, or describe a state that no supervisor could be in.
    #[error("the checkpoint is damaged: {0}")]
    Damaged(&'static str),
    /// The checkpoint has this version, which is newer than this release.
    #[error("the checkpoint has format version {0}, and this release reads up to {VERSION}")]
    Version(u32),
    /// The checkpoint uses something that a newer release added.
    #[error("the checkpoint needs a newer release: it has an unknown {what}, number {number}")]
    #[non_exhaustive]
    Unknown {
        /// What sort of thing it is, such as `setting`.
        what: &'static str,
        /// Its number in the format.
        number: u32,
    },
    /// The time of the restore is this long before the checkpoint.
    #[error("the clock reads {0:?} before the checkpoint; count on from the checkpoint's time")]
    Early(Duration),
}

impl From<Flaw> for CheckpointError {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Malformed(reason) => Self::Damaged(reason),
            Flaw::Unknown(what, number) => Self::Unknown { what, number },
            Flaw::Version(version) => Self::Version(version),
            Flaw::Mode(_) => Self::NotACheckpoint,
        }
    }
}
