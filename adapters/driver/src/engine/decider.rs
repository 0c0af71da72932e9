//! The one door through which the loop calls the core.

use std::time::Duration;

use unwedge_core::{AddError, Command, Input, PeerId, PeerKind, Policy, Supervisor, Time};

use crate::journal::writer::Pen;

#[derive(Debug)]
pub(crate) struct Decider {
    pub core: Supervisor,
    journal: Option<Pen>,
}

impl Decider {
    pub fn new(journal: Option<Pen>) -> Self {
        Self { core: Supervisor::new(), journal }
    }

    pub fn add(
        &mut self,
        now: Time,
        policy: &Policy,
        kind: PeerKind,
        name: impl FnOnce() -> String,
    ) -> Result<PeerId, AddError> {
        match &mut self.journal {
            None => self.core.add(now, policy, kind),
            Some(pen) => pen.record(|it| it.add(&mut self.core, now, policy, kind, &name())),
        }
    }

    #[inline]
    pub fn handle(&mut self, now: Time, id: PeerId, input: Input) {
        match &mut self.journal {
            None => self.core.handle(now, id, input),
            Some(pen) => pen.record(|it| it.handle(&mut self.core, now, id, input)),
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        match &mut self.journal {
            None => self.core.handle_timeout(now),
            Some(pen) => pen.record(|it| it.handle_timeout(&mut self.core, now)),
        }
    }

    pub fn drain(&mut self, now: Time, within: Duration) {
        match &mut self.journal {
            None => self.core.drain(now, within),
            Some(pen) => pen.record(|it| it.drain(&mut self.core, now, within)),
        }
    }

    pub fn poll_command(&mut self) -> Option<(PeerId, Command)> {
        self.core.poll_command()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.core.poll_timeout()
    }
}

impl Drop for Decider {
    fn drop(&mut self) {
        if let Some(pen) = self.journal.take() {
            pen.close(&self.core);
        }
    }
}

/// A line to the core about one peer, at one moment.
pub(crate) struct Witness<'a> {
    pub decider: &'a mut Decider,
    pub id: PeerId,
    pub now: Time,
}

impl Witness<'_> {
    pub fn cause(&self) -> Option<unwedge_core::Cause> {
        self.decider.core.cause(self.id)
    }

    #[inline]
    pub fn tell(&mut self, input: Input) {
        self.decider.handle(self.now, self.id, input);
    }
}
