//! Whose work, outside a tree, is done for it.

/// The kernel delays an acknowledgement by 40 ms at least, and dates it to the nearest 10 ms.
const DELAYED_ACK_MS: u32 = 30;
/// A process that a server starts this soon after a request is taken to be for that request.
const PROMPT_START_MS: u32 = 500;

/// A process at the other end of something that a tree is blocked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FarEnd {
    /// Whether it is the supervisor, or above the tree. A caller that holds our stdin open is
    /// often busy, and never for us.
    pub is_ancestor: bool,
    /// Whom it serves.
    pub service: Service,
}

/// Whom a [`FarEnd`] serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// It holds the lock, or the other end of the pipe, or has this one client.
    Dedicated,
    /// It is a server with other clients too.
    Shared(Exchange),
    /// It is a client of the tree, and whatever it does is its own business.
    Client,
}

impl FarEnd {
    /// Whether its use, with that of its descendants, is life for the tree.
    pub fn works_for_us(self) -> bool {
        !self.is_ancestor
            && match self.service {
                Service::Dedicated => true,
                Service::Client => false,
                Service::Shared(exchange) => exchange.is_unanswered(),
            }
    }
}

/// What shows who spoke last on a connection. A Unix socket has no times and no counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exchange {
    /// Whether bytes of ours lie unread at the server.
    pub unread: bool,
    /// Whether the server waits for more from us, or `None` if that cannot be seen.
    pub server_listens: Option<bool>,
    /// The age of the server's oldest descendant that is younger than our last data.
    pub child_started_ms_ago: Option<u32>,
    /// For TCP, how many segments with data we have sent, and how many we have received.
    pub segments: Option<(u32, u32)>,
    /// How long ago we last sent data.
    pub sent_ms_ago: u32,
    /// How long ago we last received data.
    pub received_ms_ago: u32,
    /// How long ago we last received an acknowledgement.
    pub acked_ms_ago: u32,
}

impl Exchange {
    /// Whether our request is unanswered, if the kernel's counters alone can tell.
    pub fn by_counters(self) -> Option<bool> {
        match self.segments {
            _ if self.unread => Some(true),
            None => None,
            Some((0, _)) => Some(false),
            Some((_, 0)) => Some(true),
            _ if self.sent_ms_ago != self.received_ms_ago => {
                Some(self.sent_ms_ago < self.received_ms_ago)
            }
            // Both fell in one tick. An answer would have carried the acknowledgement with it.
            _ if self.received_ms_ago.saturating_sub(self.acked_ms_ago) >= DELAYED_ACK_MS => {
                Some(true)
            }
            _ => None,
        }
    }

    /// Whether our request is unanswered.
    pub fn is_unanswered(self) -> bool {
        let spoke_more = self.segments.is_some_and(|(sent, received)| sent > received);
        // An event loop goes on listening, and leaves the work to a process that it starts.
        let is_prompt = |ago| self.sent_ms_ago.saturating_sub(ago) <= PROMPT_START_MS;
        let started_work = self.child_started_ms_ago.is_some_and(is_prompt);
        self.by_counters()
            .unwrap_or(spoke_more || started_work || self.server_listens == Some(false))
    }
}
