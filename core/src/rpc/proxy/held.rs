//! The client's messages, while there is no server to send them to.

use alloc::collections::VecDeque;

use bytes::Bytes;

use crate::rpc::id::Id;

/// Each message also costs its place in the queue.
const OVERHEAD: usize = size_of::<HeldMessage>() + 64;

#[derive(Debug, Default)]
pub(super) struct Held {
    messages: VecDeque<HeldMessage>,
    size: usize,
}

#[derive(Debug)]
pub(super) struct HeldMessage {
    pub bytes: Bytes,
    /// Where its JSON starts, unless it is stray bytes.
    pub body: Option<usize>,
    /// Its id, if it is a request.
    pub id: Option<Id>,
}

impl Held {
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push(&mut self, message: HeldMessage) {
        self.size += message.bytes.len() + OVERHEAD;
        self.messages.push_back(message);
    }

    pub fn pop(&mut self) -> Option<HeldMessage> {
        self.remove(0)
    }

    /// Drops the request with this id, and says whether there was one.
    pub fn cancel(&mut self, id: &Id) -> bool {
        let at = self.messages.iter().position(|message| message.id.as_ref() == Some(id));
        at.and_then(|at| self.remove(at)).is_some()
    }

    /// Whether a request may be held that [`Self::cancel`] cannot find, as in a batch.
    pub fn has_any_without_id(&self) -> bool {
        self.messages.iter().any(|message| message.id.is_none())
    }

    fn remove(&mut self, at: usize) -> Option<HeldMessage> {
        let message = self.messages.remove(at)?;
        self.size -= message.bytes.len() + OVERHEAD;
        Some(message)
    }
}
