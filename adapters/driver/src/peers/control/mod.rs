//! Reading a control channel: frames become inputs for the core and events for the caller.

use std::io::ErrorKind;
use std::time::Duration;

use bytes::Bytes;
use unwedge_core::wire::Frame;
use unwedge_core::{Input, Time};

use crate::Event;
use crate::engine::flow::{Effort, Flow};
use crate::engine::recording_core::Witness;
use crate::handle::link::Link;
use crate::handle::mailbox::Mailbox;
use crate::handle::outcome::Findings;

/// Small, because the events decoded from one read can be fifteen times its size.
const READ: usize = 16 * 1024;
/// How much one channel may be read in one turn.
const BUDGET: usize = 64 * 1024;
/// A ping or a pong waits behind a long frame, so each this much of one that moves is life. A
/// trickle is not.
const BULK: usize = 16 * 1024;
/// While we are not reading, the other end's pings go unanswered. It gets a keep-alive this often.
const KEEP_ALIVE: Duration = Duration::from_millis(250);

/// Who is at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Far {
    Worker,
    Supervisor,
}

#[derive(Debug)]
pub(crate) struct Reader {
    pub far: Far,
    /// Whether to read until the pipe says that it is empty, and not trust a short read.
    pub thorough: bool,
    pub next_keep_alive: Option<Time>,
}

impl Reader {
    pub fn new(far: Far) -> Self {
        Self { far, thorough: true, next_keep_alive: None }
    }

    pub fn pump(
        &mut self,
        effort: Effort,
        mailbox: &Mailbox,
        findings: &mut Findings,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let Some(mut link) = mailbox.link() else { return Flow::Drained };
        if std::mem::take(&mut link.assigned) {
            witness.tell(Input::Work);
        }
        self.thorough |= effort != Effort::Share;
        let flow = self.read(effort, &mut link, mailbox, findings, witness, &mut scratch[..READ]);
        self.next_keep_alive = match self.next_keep_alive {
            _ if flow != Flow::Held => None,
            Some(due) if due > witness.now => Some(due),
            due => {
                if due.is_some() && link.channel.unsent() == 0 {
                    let _ = link.send(&Frame::TunnelBody(Bytes::new()));
                }
                Some(witness.now + KEEP_ALIVE)
            }
        };
        link.write();
        if link.taken >= BULK {
            link.taken = 0;
            witness.tell(Input::Life);
        }
        flow
    }

    fn read(
        &mut self,
        effort: Effort,
        link: &mut Link,
        mailbox: &Mailbox,
        findings: &mut Findings,
        witness: &mut Witness<'_>,
        scratch: &mut [u8],
    ) -> Flow {
        let mut budget = link.pipe.as_mut().map_or(1, |pipe| effort.budget(BUDGET, &mut **pipe));
        while budget > 0 {
            let Some(pipe) = &mut link.pipe else { return Flow::Drained };
            let full = effort != Effort::Last && mailbox.holds_up();
            let Some(buffer) = Flow::room(full, &mut **pipe, scratch) else { return Flow::Held };
            let length = match pipe.read(buffer) {
                Ok(length @ 1..) => length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.thorough = false;
                    return Flow::Drained;
                }
                Ok(0) | Err(_) => {
                    close(link, findings, witness);
                    return Flow::Drained;
                }
            };
            let drained = length < buffer.len() && !self.thorough && pipe.short_read_drains();
            budget = budget.saturating_sub(length);
            let unfinished = link.channel.unfinished();
            link.channel.receive(&buffer[..length]);
            self.decode(link, mailbox, findings, witness);
            if link.channel.unfinished() / BULK > unfinished / BULK {
                witness.tell(Input::Life);
            }
            if drained {
                return Flow::Drained;
            }
        }
        Flow::More
    }

    fn decode(
        &self,
        link: &mut Link,
        mailbox: &Mailbox,
        findings: &mut Findings,
        witness: &mut Witness<'_>,
    ) {
        let mut cancelled = false;
        mailbox.deliver(std::iter::from_fn(|| {
            while findings.wire_error.is_none() {
                let event = match link.channel.poll_frame() {
                    Ok(None) => break,
                    Ok(Some(frame)) if self.far == Far::Worker => {
                        of_worker(frame, findings, witness)
                    }
                    Ok(Some(frame)) => of_supervisor(frame, &mut cancelled, witness),
                    Err(error) => {
                        findings.wire_error = Some(error);
                        witness.tell(Input::ProtocolError);
                        None
                    }
                };
                if event.is_some() {
                    return event;
                }
            }
            None
        }));
        if cancelled {
            mailbox.announce(|state| state.cancelled = true);
        }
    }
}

/// The channel has reached its end, or nothing is left that could write to it.
pub(crate) fn close(link: &mut Link, findings: &mut Findings, witness: &mut Witness<'_>) {
    if link.pipe.is_some() {
        if let Err(error) = link.channel.finish() {
            findings.wire_error.get_or_insert(error);
        }
        link.close();
        witness.tell(Input::Eof);
    }
}

#[inline]
fn of_worker(frame: Frame, findings: &mut Findings, witness: &mut Witness<'_>) -> Option<Event> {
    let input = frame.input()?;
    if matches!(input, Input::End(_)) {
        findings.result.get_or_insert_with(|| payload(&frame));
    }
    let event = match frame {
        Frame::Hello(_) | Frame::Pong(_) | Frame::Idle | Frame::Wait(_) => None,
        Frame::TunnelBody(body) if body.is_empty() => None,
        Frame::Progress(note) => Some(Event::Progress(note)),
        Frame::Message(message) => Some(Event::Message(message)),
        frame => Some(Event::Frame(frame)),
    };
    let event = event.and_then(|event| witness.in_order(event));
    witness.tell(input);
    event
}

/// A supervisor owes its worker nothing but life.
fn of_supervisor(frame: Frame, cancelled: &mut bool, witness: &mut Witness<'_>) -> Option<Event> {
    witness.tell(frame.input().filter(|_| is_handshake(&frame)).unwrap_or(Input::Life));
    *cancelled |= frame == Frame::Cancel;
    match frame {
        Frame::Message(message) => Some(Event::Message(message)),
        _ => None,
    }
}

fn is_handshake(frame: &Frame) -> bool {
    matches!(frame, Frame::Hello(_) | Frame::Pong(_))
}

fn payload(frame: &Frame) -> Bytes {
    match frame {
        Frame::Result(_, bytes) | Frame::TunnelEnd(bytes) | Frame::TunnelError(bytes) => {
            bytes.clone()
        }
        Frame::Event(event) if event.message.is_empty() => event.text.clone().into(),
        Frame::Event(event) => event.message.clone(),
        _ => Bytes::new(),
    }
}
