//! How hard to read a source, and how that ended.

use crate::sys::Pipe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// A fair share of one turn.
    Share,
    /// All that has arrived, because a decision depends on it.
    Look,
    /// All that has arrived, even if the consumer is behind, because the child has exited.
    Last,
}

impl Effort {
    /// How many bytes to read. This is fixed beforehand, so that a flood cannot keep us here.
    pub fn budget(self, share: usize, pipe: &mut dyn Pipe) -> usize {
        match self {
            Self::Share => share,
            // The share on top covers what a terminal holds and does not count, and reaches EOF.
            Self::Look | Self::Last => pipe.available().unwrap_or(0).saturating_add(share),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// Nothing is left, and the loop will be woken when there is more.
    Drained,
    /// The budget ran out.
    More,
    /// The peer has more, and the consumer has no room for it.
    Held,
}

impl Flow {
    /// What to read into, or `None` if the peer is to be held up.
    ///
    /// A peer with nothing to say is not held up by a full consumer, and may be stuck or gone.
    /// A read of one byte tells which.
    pub fn room<'a>(full: bool, pipe: &mut dyn Pipe, buffer: &'a mut [u8]) -> Option<&'a mut [u8]> {
        match full {
            false => Some(buffer),
            true => (pipe.available() == Some(0)).then(|| &mut buffer[..1]),
        }
    }
}
