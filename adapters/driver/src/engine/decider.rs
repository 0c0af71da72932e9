//! The one door through which the loop calls the core.

use std::time::Duration;

use unwedge_core::{AddError, Command, Input, PeerId, PeerKind, Policy, Supervisor, Time};

#[derive(Debug, Default)]
pub(crate) struct Decider {
    core: Supervisor,
}

impl Decider {
    pub fn add(&mut self, now: Time, policy: &Policy, kind: PeerKind) -> Result<PeerId, AddError> {
        self.core.add(now, policy, kind)
    }

    #[inline]
    pub fn handle(&mut self, now: Time, id: PeerId, input: Input) {
        self.core.handle(now, id, input);
    }

    pub fn handle_timeout(&mut self, now: Time) {
        self.core.handle_timeout(now);
    }

    pub fn drain(&mut self, now: Time, within: Duration) {
        self.core.drain(now, within);
    }

    pub fn poll_command(&mut self) -> Option<(PeerId, Command)> {
        self.core.poll_command()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.core.poll_timeout()
    }
}

/// A line to the core about one peer, at one moment.
pub(crate) struct Witness<'a> {
    pub decider: &'a mut Decider,
    pub id: PeerId,
    pub now: Time,
}

impl Witness<'_> {
    #[inline]
    pub fn tell(&mut self, input: Input) {
        self.decider.handle(self.now, self.id, input);
    }
}
