//! Bytes for a peer to write, each with what the peer means by them.

use std::fmt;

use bytes::Bytes;
use unwedge_core::wire::{Channel, Frame};

use crate::history::Deed;

/// The payload of every result.
pub(crate) const RESULT: &str = "the result";

/// One of the ways from a peer to the supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Port {
    Stdout,
    Notify,
    Channel,
}

impl Port {
    pub const ALL: [Self; 3] = [Self::Stdout, Self::Notify, Self::Channel];
}

#[derive(Clone)]
pub(crate) struct Piece {
    pub port: Port,
    pub bytes: Bytes,
    /// What it means once its last byte has been read.
    pub deed: Deed,
    /// How long to wait before writing it.
    pub delay: u64,
}

impl Piece {
    pub fn output(length: usize) -> Self {
        Self::written(vec![b'.'; length])
    }

    pub fn written(bytes: Vec<u8>) -> Self {
        Self::new(Port::Stdout, bytes, Deed::Output)
    }

    pub fn datagram(text: &str, deed: Deed) -> Self {
        Self::new(Port::Notify, text.into(), deed)
    }

    pub fn frame(frame: &Frame, deed: Deed) -> Self {
        let mut encoder = Channel::new();
        encoder.advance(encoder.unsent());
        encoder.send(frame).expect("no scripted frame is near the limit");
        Self::new(Port::Channel, encoder.pending().into(), deed)
    }

    /// A frame that no encoder would write.
    pub fn forged(length: u32, kind: u16, body: &[u8], deed: Deed) -> Self {
        Self::new(
            Port::Channel,
            [&length.to_be_bytes()[..], &kind.to_be_bytes(), body].concat(),
            deed,
        )
    }

    fn new(port: Port, bytes: Vec<u8>, deed: Deed) -> Self {
        Self { port, bytes: bytes.into(), deed, delay: 0 }
    }
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {} bytes of {:?}", self.deed, self.bytes.len(), self.port)
    }
}
