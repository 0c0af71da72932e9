//! Where peers are kept, with all that a frame of progress touches set apart from the rest.
//!
//! Among many peers, the cost of a frame is its cache misses. So the last progress of a plain
//! peer is kept in a dense array of [`Stamp`]s between its turns, and the peer itself is not read.

use alloc::vec::Vec;
use core::ops::Range;

use crate::clock::Now;
use crate::peer::Peer;
use crate::time::NEVER;
use crate::{AddError, PeerId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Slots {
    stamps: Vec<Stamp>,
    peers: Vec<Option<Peer>>,
    /// Vacant slots, the next to be used last.
    vacant: Vec<u32>,
    occupied: usize,
}

#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Stamp {
    generation: u32,
    /// If the slot has a peer for which progress takes only a timestamp: the observed time of its
    /// last progress, which overrides what the peer has. Otherwise [`NEVER`].
    observed: u64,
}

impl Stamp {
    fn vacant(generation: u32) -> Self {
        Self { generation, observed: NEVER }
    }

    #[inline]
    fn is_plain(self) -> bool {
        self.observed != NEVER
    }

    fn last_progress(self, peer: &Peer) -> u64 {
        if self.is_plain() { self.observed - peer.offset } else { peer.watch.last_progress }
    }
}

impl Slots {
    #[cfg(test)]
    pub const BYTES_EACH: usize = size_of::<Stamp>() + size_of::<Option<Peer>>();

    /// Empty slots with these generations, of which only the `vacant` will be handed out.
    pub fn with_generations(generations: &[u32], vacant: &[u32]) -> Self {
        Self {
            stamps: generations.iter().copied().map(Stamp::vacant).collect(),
            peers: generations.iter().map(|_| None).collect(),
            vacant: vacant.to_vec(),
            occupied: 0,
        }
    }

    /// The generation of each slot.
    pub fn generations(&self) -> impl Iterator<Item = u32> {
        self.stamps.iter().map(|stamp| stamp.generation)
    }

    pub fn indices(&self) -> Range<u32> {
        0..self.peers.len() as u32
    }

    pub fn vacant(&self) -> &[u32] {
        &self.vacant
    }

    pub fn occupied(&self) -> usize {
        self.occupied
    }

    /// The id of an empty slot, which the caller must [`fill`](Self::fill).
    pub fn claim(&mut self) -> Result<PeerId, AddError> {
        if let Some(index) = self.vacant.pop() {
            return Ok(PeerId { index, generation: self.stamps[index as usize].generation });
        }
        let index = u32::try_from(self.peers.len()).ok().filter(|&index| index < u32::MAX);
        let index = index.ok_or(AddError::Full)?;
        self.stamps.push(Stamp::vacant(0));
        self.peers.push(None);
        Ok(PeerId { index, generation: 0 })
    }

    pub fn fill(&mut self, index: u32, peer: Peer) {
        self.peers[index as usize] = Some(peer);
        self.occupied += 1;
        self.close(index);
    }

    pub fn vacate(&mut self, id: PeerId) {
        self.peers[id.index()] = None;
        self.occupied -= 1;
        // A slot whose generations are spent is retired, so that no id comes round again.
        let next = id.generation.checked_add(1);
        self.stamps[id.index()] = Stamp::vacant(next.unwrap_or(id.generation));
        self.vacant.extend(next.map(|_| id.index));
    }

    /// Records progress if that takes only a timestamp, and says whether it did.
    #[inline]
    pub fn stamp(&mut self, id: PeerId, now: Now) -> bool {
        match self.stamps.get_mut(id.index()) {
            Some(stamp) if stamp.is_plain() && stamp.generation == id.generation => {
                stamp.observed = now.observed();
                true
            }
            _ => false,
        }
    }

    /// A peer, to read all but its [`last_progress`](Self::last_progress).
    pub fn get(&self, id: PeerId) -> Option<&Peer> {
        self.stamps.get(id.index()).filter(|stamp| stamp.generation == id.generation)?;
        self.peers[id.index()].as_ref()
    }

    /// The own time of a peer's last progress.
    pub fn last_progress(&self, id: PeerId) -> Option<u64> {
        self.get(id).map(|peer| self.stamps[id.index()].last_progress(peer))
    }

    /// Each peer in order of slot, with the own time of its last progress.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &Peer, u64)> {
        (0..).zip(&self.stamps).zip(&self.peers).filter_map(|((index, stamp), peer)| {
            peer.as_ref().map(|peer| (index, peer, stamp.last_progress(peer)))
        })
    }

    /// A peer, brought up to date for a turn. It takes no stamp until it is closed again.
    pub fn open(&mut self, index: u32) -> Option<(PeerId, &mut Peer)> {
        let peer = self.peers[index as usize].as_mut()?;
        let stamp = &mut self.stamps[index as usize];
        peer.watch.last_progress = stamp.last_progress(peer);
        stamp.observed = NEVER;
        Some((PeerId { index, generation: stamp.generation }, peer))
    }

    /// Ends the turn of a peer that stays.
    pub fn close(&mut self, index: u32) {
        if let Some(peer) = self.peers[index as usize].as_ref().filter(|peer| peer.is_plain()) {
            self.stamps[index as usize].observed = peer.watch.last_progress + peer.offset;
        }
    }
}
