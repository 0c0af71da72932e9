//! Pipes and sockets. A bell rings only after `WouldBlock`, which is all that the driver may assume.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::task::Waker;

use unwedge_core::wire::Frame;

use super::Machine;
use crate::fault::Fault;
use crate::history::{Deed, Fact};
use crate::script::speech::{Piece, Port};

/// What a pipe or a socket holds, in each direction.
pub(crate) const CAPACITY: usize = 32 * 1024;
/// How many datagrams a socket holds.
const DATAGRAMS: usize = 11;
/// Less than this of an unfinished frame is a trickle, and no sign of life.
const BULK: usize = 16 * 1024;

/// One way from a peer to the supervisor.
#[derive(Debug, Default)]
pub(super) struct Conduit {
    /// Whether the supervisor has its end.
    pub open: bool,
    /// Whether the peer has closed its end.
    pub hung_up: bool,
    pub bell: Option<Waker>,
    /// Whether the bell has rung since the last `WouldBlock`.
    rung: bool,
    bytes: VecDeque<u8>,
    /// How many bytes have been read.
    taken: usize,
    /// What `taken` was at the end of the last whole piece.
    finished: usize,
    /// Where each unread piece ends, counted as `taken` is.
    ends: VecDeque<(usize, Deed)>,
    /// When it was last read, or last stopped being empty.
    touched: u64,
}

impl Conduit {
    pub fn unread(&self) -> usize {
        self.bytes.len()
    }

    pub fn unread_since(&self) -> Option<u64> {
        (!self.bytes.is_empty()).then_some(self.touched)
    }
}

/// The peer's end.
impl Machine {
    /// Writes as much of `piece` as there is room for, and says whether it is done with.
    pub(super) fn put(&mut self, peer: usize, piece: &mut Piece) -> bool {
        let site = &mut self.sites[peer];
        let conduit = &mut site.conduits[piece.port as usize];
        if !conduit.open || conduit.hung_up || piece.bytes.is_empty() {
            return true;
        }
        let room = match piece.port {
            Port::Notify if conduit.ends.len() < DATAGRAMS => usize::MAX,
            Port::Notify => 0,
            _ => CAPACITY - conduit.bytes.len(),
        };
        if conduit.bytes.is_empty() {
            conduit.touched = self.clock.stamp.at;
        }
        let written = piece.bytes.split_to(room.min(piece.bytes.len()));
        conduit.bytes.extend(&written[..]);
        let whole = piece.bytes.is_empty();
        match piece.port {
            Port::Stdout => site.output += written.len() as u64,
            _ if whole => conduit.ends.push_back((conduit.taken + conduit.bytes.len(), piece.deed)),
            _ => {}
        }
        if whole && piece.deed == Deed::Result {
            self.record(peer, Fact::WroteResult);
        }
        self.make_ready(peer, piece.port);
        whole
    }

    pub(super) fn hang_up(&mut self, peer: usize, port: Port) {
        self.sites[peer].conduits[port as usize].hung_up = true;
        self.make_ready(peer, port);
    }

    /// The peer reads all that the supervisor has sent.
    pub(super) fn empty_inbound(&mut self, peer: usize) {
        let site = &mut self.sites[peer];
        site.inbound.bytes = 0;
        if std::mem::take(&mut site.inbound.blocked) {
            site.conduits[Port::Channel as usize].rung = false;
            self.make_ready(peer, Port::Channel);
        }
    }

    fn make_ready(&mut self, peer: usize, port: Port) {
        let conduit = &mut self.sites[peer].conduits[port as usize];
        if !std::mem::replace(&mut conduit.rung, true)
            && let Some(bell) = conduit.bell.clone()
        {
            self.ring(peer, bell, self.weather.pipe_lag);
        }
    }
}

/// The supervisor's end.
impl Machine {
    pub(super) fn read(&mut self, peer: usize, port: Port, buffer: &mut [u8]) -> io::Result<usize> {
        let conduit = &mut self.sites[peer].conduits[port as usize];
        let Some(whole) = Some(conduit.bytes.len().min(buffer.len())).filter(|whole| *whole > 0)
        else {
            return self.read_nothing(peer, port);
        };
        let length = match (port, conduit.ends.front()) {
            (Port::Notify, Some((end, _))) => end - conduit.taken,
            _ => chunk(whole, self.system.chunk),
        };
        conduit.bytes.read_exact(&mut buffer[..length])?;
        conduit.taken += length;
        conduit.touched = self.clock.stamp.at;
        self.traffic += 1;
        self.note_backlog(peer, false);
        self.table.rouse_writers(peer, port);
        self.note_output(peer, port, &buffer[..length]);
        let pieces = self.note_heard(peer, port);
        if port == Port::Channel && pieces != 1 {
            self.chronic(peer, if pieces == 0 { Fault::SplitBytes } else { Fault::MergedFrames });
        }
        Ok(length)
    }

    fn read_nothing(&mut self, peer: usize, port: Port) -> io::Result<usize> {
        let conduit = &mut self.sites[peer].conduits[port as usize];
        if !conduit.hung_up {
            conduit.rung = false;
            return Err(ErrorKind::WouldBlock.into());
        }
        if port == Port::Channel {
            self.record(peer, Fact::Heard(Deed::Eof));
        }
        self.note_output(peer, port, &[]);
        Ok(0)
    }

    fn note_output(&mut self, peer: usize, port: Port, bytes: &[u8]) {
        if port == Port::Stdout
            && let Some(deed) = self.sites[peer].meaning(bytes)
        {
            self.record(peer, Fact::Heard(deed));
        }
    }

    /// Records the pieces that have now been read to their ends, and counts them.
    fn note_heard(&mut self, peer: usize, port: Port) -> usize {
        let mut pieces = 0;
        loop {
            let conduit = &mut self.sites[peer].conduits[port as usize];
            match conduit.ends.front() {
                Some(&(end, deed)) if end <= conduit.taken => {
                    conduit.ends.pop_front();
                    conduit.finished = end;
                    self.record(peer, Fact::Heard(deed));
                    // A peer that has stopped reading keeps the next ping from itself.
                    if deed == Deed::Pong && self.sites[peer].inbound.blocked {
                        self.record(peer, Fact::Pinged);
                    }
                    pieces += 1;
                }
                _ if port == Port::Channel && conduit.taken - conduit.finished >= BULK => {
                    self.record(peer, Fact::Bulk);
                    return pieces;
                }
                _ => return pieces,
            }
        }
    }

    /// Writes to the control channel.
    pub(super) fn write(&mut self, peer: usize, bytes: &[u8]) -> io::Result<usize> {
        let site = &mut self.sites[peer];
        if site.conduits[Port::Channel as usize].hung_up {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let (inbound, leader) = (&mut site.inbound, site.leader);
        let length = chunk(bytes.len(), self.system.chunk).min(CAPACITY - inbound.bytes);
        let resumed = std::mem::replace(&mut inbound.refused, length == 0);
        if length == 0 {
            if !std::mem::replace(&mut inbound.blocked, true) {
                self.fault(peer, Fault::BlockedWrite);
                self.record(peer, Fact::Pinged);
            }
            return Err(ErrorKind::WouldBlock.into());
        }
        inbound.bytes += length;
        inbound.decoder.receive(&bytes[..length]);
        let earlier = inbound.ping;
        while let Ok(Some(frame)) = inbound.decoder.poll_frame() {
            match frame {
                Frame::Ping(number) => inbound.ping = Some(number),
                Frame::Cancel => inbound.cancel = true,
                Frame::Message(_) => inbound.messages += 1,
                _ => {}
            }
        }
        if inbound.ping != earlier {
            self.record(peer, Fact::Pinged);
        }
        if resumed {
            self.record(peer, Fact::Bulk);
        }
        if length < bytes.len() {
            self.chronic(peer, Fault::PartialWrite);
        }
        self.traffic += 1;
        self.table.rouse(leader);
        Ok(length)
    }

    pub(super) fn close(&mut self, peer: usize, port: Port) {
        self.sites[peer].conduits[port as usize] = Conduit::default();
        self.table.rouse_writers(peer, port);
    }
}

/// Large transfers go in a few pieces whatever the chunk, or a flood would take all day.
fn chunk(length: usize, most: usize) -> usize {
    if length > 256 { length.min(most.max(length / 2 + 1)) } else { length.min(most) }
}
