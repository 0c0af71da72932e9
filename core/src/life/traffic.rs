//! The bytes that a tree really moves over TCP.

use alloc::collections::BTreeMap;

use super::threshold::{SECOND, reaches};
use crate::Time;
use crate::time::nanos;

/// A socket that moves less each second is only being kept alive, however many of them there are.
/// Pings at 1 Hz measured 16 B for a websocket, 78 B for HTTP/2 and 126 B for ssh.
const CHATTER: u64 = 512;

/// What the kernel has counted on one TCP connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Names the socket, and is never given to another.
    pub cookie: u64,
    /// Bytes that the other end's kernel has acknowledged.
    pub acked: u64,
    /// Bytes that have arrived.
    pub received: u64,
    /// Bytes that have arrived and have not been read, at either end as far as that can be seen.
    pub unread: u64,
}

impl Counters {
    fn moved(self) -> u64 {
        self.acked.saturating_add(self.received).saturating_sub(self.unread)
    }
}

/// A running total over sockets that come and go.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    total: u64,
    at: Option<Time>,
    moved: BTreeMap<u64, u64>,
}

impl Traffic {
    /// Takes every connection that the tree has now, and returns the new total.
    pub fn update(&mut self, now: Time, sockets: impl IntoIterator<Item = Counters>) -> u64 {
        let mut moved = BTreeMap::new();
        for socket in sockets {
            let before = self.moved.get(&socket.cookie).copied().unwrap_or(0);
            // The two ends are not read at one instant, so a count can dip and come back.
            let after = socket.moved().max(before);
            let fresh = moved.insert(socket.cookie, after).is_none();
            let window = self.at.map(|at| nanos(now.since(at)).max(SECOND));
            if fresh && window.is_some_and(|window| reaches(after - before, CHATTER, window)) {
                self.total = self.total.saturating_add(after - before);
            }
        }
        (self.at, self.moved) = (Some(now), moved);
        self.total
    }
}
