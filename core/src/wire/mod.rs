//! The control channel's protocol, for both roles. `docs/protocol.md` specifies the bytes.
//!
//! A [`Channel`] is one end. It does no I/O: give it what you read, and write what it has pending.
//!
//! ```
//! use unwedge_core::Input;
//! use unwedge_core::wire::{Channel, Frame};
//!
//! let (mut worker, mut supervisor) = (Channel::new(), Channel::new());
//! worker.send(&Frame::Progress("compiled".into()))?;
//! while !worker.pending().is_empty() {
//!     let written = worker.pending().len();
//!     supervisor.receive(worker.pending());
//!     worker.advance(written);
//! }
//!
//! let mut inputs = Vec::new();
//! while let Some(frame) = supervisor.poll_frame()? {
//!     inputs.extend(frame.input());
//! }
//! assert_eq!(inputs, [Input::Ready, Input::Progress]);
//! # Ok::<(), unwedge_core::wire::WireError>(())
//! ```

mod body;
mod channel;
mod envelope;
mod error;
mod frame;

pub use channel::Channel;
pub use error::WireError;
pub use frame::{Event, EventKind, Frame, Hello, Response, Usage};

/// The version of the protocol that this crate speaks.
pub const VERSION: u16 = 1;

/// The longest frame body that a [`Channel`] accepts unless told otherwise.
pub const DEFAULT_MAX_FRAME: u32 = 16 * 1024 * 1024;
