//! A record of what a supervisor was told and what it decided, that replays exactly.
//! `docs/journal.md` specifies the bytes.
//!
//! Nothing here does I/O. A [`Recorder`] turns calls into bytes, and a [`Reader`] turns bytes into
//! [`Record`]s. Give those to a [`Replay`] for the timeline and the last state, to a [`WhatIf`] to
//! try other limits, or to a [`Converter`] to change the [`Mode`].
//!
//! ```
//! use unwedge_core::journal::{Fact, Mode, Options, Reader, Recorder, Replay};
//! use unwedge_core::{Cause, Command, Input, PeerKind, Policy, Supervisor, Time};
//!
//! // A recorder appends to what a reader has checked: here, an empty file.
//! let mut recorder = Recorder::new(Options::new(), &Reader::new(Mode::Delta).finish()?)?;
//! let mut core = Supervisor::new();
//! let peer = recorder.add(&mut core, Time::ZERO, &Policy::default(), PeerKind::stream(), "chat")?;
//! recorder.handle(&mut core, Time::from_nanos(5), peer, Input::Gone);
//! recorder.close(&core);
//!
//! let (mut reader, mut replay) = (Reader::new(Mode::Delta), Replay::new());
//! while let Some(batch) = recorder.poll_batch() {
//!     reader.receive(batch.bytes());
//! }
//! let mut causes = Vec::new();
//! while let Some(record) = reader.poll_record()? {
//!     for entry in replay.handle(&record) {
//!         if let Fact::Command(Command::Outcome(outcome)) = entry.fact {
//!             causes.push(outcome.cause);
//!         }
//!     }
//! }
//! assert_eq!(causes, [Cause::Dead]);
//! assert_eq!(replay.checkpoint(&reader.finish()?)?.time(), Time::from_nanos(5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod coalesced;
mod convert;
mod entry;
mod error;
mod frame;
mod options;
mod reader;
mod record;
mod recorder;
mod replay;
mod what_if;

pub use convert::Converter;
pub use entry::{Entry, Fact};
pub use error::JournalError;
pub use options::{Mode, Options};
pub use reader::{End, Reader};
pub use record::Record;
pub use recorder::{Batch, Recorder};
pub use replay::Replay;
pub use what_if::WhatIf;
