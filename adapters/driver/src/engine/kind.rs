//! What the loop asks of a kind of peer, and what it lends one while that acts.

use unwedge_core::{Command, Input, PeerId, Step, Time, Verdict};

use super::flow::{Effort, Flow};
use super::inbox::SlotGuard;
use super::recording_core::RecordingCore;
use super::source::{Ready, Source};
use crate::handle::{Findings, Mailbox, Request};
use crate::{Event, Snapshot};

/// One peer's sources, and the means to remove it. No method may wait for the peer.
///
/// The loop itself sends pings and Cancel, feeds stdin, and tells the caller of each decision.
pub(crate) trait Kind: Send {
    /// What a journal calls it. This must hold no secret.
    fn name(&self, mailbox: &Mailbox) -> String;

    /// Whether its verdicts and steps are logged, and become events.
    fn is_reported(&self) -> bool {
        true
    }

    /// When to service it even if nothing wakes it.
    fn alarm(&self) -> Option<Time>;

    /// Reads the sources that are `ready`, and tells the core what they show.
    fn service(&mut self, ready: Ready, effort: Effort, cx: &mut Context<'_>, scratch: &mut [u8]);

    /// Whether the last of its output is still unwritten, and whether any has just been written.
    fn backlog(&mut self, _: &mut Context<'_>) -> (bool, bool) {
        (false, false)
    }

    /// Tells the core what must not seem to have come after the caller's requests, or a drain.
    fn before_requests(&mut self, _: &mut Context<'_>) {}

    /// Carries out a request of the caller's that is not for the core.
    fn request(&mut self, _: Request, _: &mut Context<'_>) {}

    /// Carries out a command that only some kinds can, such as a sample.
    fn obey(&mut self, _: Command, _: &mut Context<'_>) {}

    /// Hears a verdict, and for a conviction may say what the peer was doing.
    fn verdict(&mut self, _: Verdict, _: &mut Context<'_>) -> Option<Snapshot> {
        None
    }

    /// Takes a step of the ladder, and returns how many processes it signalled.
    fn step(&mut self, step: Step, cx: &mut Context<'_>) -> usize;

    /// Names the survivors, and stops listening to them.
    fn give_up(&mut self, _: &mut Context<'_>) {}

    /// The loop is being dropped, and nothing that needs a runtime will finish.
    fn abandon(&mut self, _: &mut Context<'_>) {}

    /// In place of [`finish`](Self::finish), if it has left jobs running: adds what it knows to the
    /// outcome, and goes on as those jobs. Returns their mailbox.
    fn continue_as_background(&mut self, _: &SlotGuard, _: &mut Findings) -> Option<Mailbox> {
        None
    }

    /// Closes all that it has, and adds what it knows to the outcome.
    fn finish(self: Box<Self>, _: &unwedge_core::Outcome, _: &Mailbox, _: &mut Findings) {}
}

/// One peer's line to the core and to its caller, at one moment.
pub(crate) struct Context<'a> {
    pub core: &'a mut RecordingCore,
    pub id: PeerId,
    pub now: Time,
    pub mailbox: &'a Mailbox,
    pub guard: &'a SlotGuard,
    pub state: &'a mut State,
}

/// What the loop keeps of any peer between turns.
#[derive(Default)]
pub(crate) struct State {
    /// The sources to service in the next turn.
    pub ready: Ready,
    /// The sources that we are not reading because the consumer has no room.
    pub held: Ready,
    /// Whether the core has been told that we hold the peer up.
    pub(super) blocked: bool,
    /// How many drains the loop has begun. A request that came after a later one waits for it.
    pub(super) drains: u64,
    /// Out of line, since most peers have none until they end.
    pub(super) findings: Option<Box<Findings>>,
}

impl State {
    pub fn findings(&mut self) -> &mut Findings {
        self.findings.get_or_insert_default()
    }
}

impl Context<'_> {
    #[inline]
    pub fn tell(&mut self, input: Input) {
        self.core.handle(self.now, self.id, input);
    }

    /// Hands the caller an event, after any verdict that the core has already given. Call it
    /// before telling the core of the event's cause.
    pub fn emit(&mut self, event: Event) {
        if self.core.is_caught_up() {
            self.mailbox.deliver([event]);
        } else {
            self.core.defer(self.id, event);
        }
    }

    /// Reads `source` if it is `ready` or was held, and notes whether to come back to it.
    pub fn read(&mut self, source: Source, ready: Ready, read: impl FnOnce(&mut Self) -> Flow) {
        if self.state.held.take(source) | ready.has(source) {
            match read(self) {
                Flow::Drained => {}
                Flow::More => self.state.ready.set(source),
                Flow::Held => self.state.held.set(source),
            }
        }
    }

    /// Tells the core whether we hold the peer up, given its [`Kind::backlog`].
    pub fn report_back_pressure(&mut self, (behind, wrote): (bool, bool)) {
        let blocked = behind || self.state.held != Ready::NONE;
        let moved = blocked && (std::mem::take(&mut self.mailbox.state().moved) || wrote);
        if std::mem::replace(&mut self.state.blocked, blocked) != blocked || moved {
            self.tell(if blocked { Input::Blocked } else { Input::Unblocked });
        }
    }
}
