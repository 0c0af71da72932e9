//! How a peer ends: its result, EOF and exit in any order, its cause, the ladder and the outcome.

use super::{Expiry, NO_EXPIRY, Peer, PendingExpiries, Turn};
use crate::clock::Now;
use crate::ladder::{Ladder, wait_after};
use crate::policy::Rules;
use crate::time::NEVER;
use crate::{Cause, Command, Ending, Exit, Health, Limit, Outcome, Step, Verdict};

/// However short the kill wait, a consumer gets this long to take the last of a peer's output.
const LEAST_PATIENCE: u64 = 1_000_000_000;
/// What a child leaves behind is often the rest of a pipeline, such as `> >(gzip)`, that needs a
/// moment to finish. A daemon never will, and delays the outcome by this much.
const LEFTOVERS_WAIT: u64 = 250_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Departure {
    pub ending: Option<Ending>,
    /// Whether its channel has closed or broken.
    pub hung_up: bool,
    /// Its own time at its result or hang-up, whichever came first; or at an exit that left others.
    pub leaving_since: Option<u64>,
    pub exit: Option<Exit>,
    /// Whether the adapter has said that no other member of its tree is left.
    pub alone: bool,
    /// The observed time from which there was nothing more to remove.
    pub gone_at: Option<u64>,
    pub stop_requested: bool,
    /// Whether a drain is the only stop request so far, so that the caller's next is its first.
    pub only_drained: bool,
    /// The first cause, with the verdict of that moment.
    pub cause: Option<(Cause, Verdict)>,
    pub ladder: Option<Ladder>,
    pub output_lost: bool,
}

impl Departure {
    pub const NONE: Self = Self {
        ending: None,
        hung_up: false,
        leaving_since: None,
        exit: None,
        alone: false,
        gone_at: None,
        stop_requested: false,
        only_drained: false,
        cause: None,
        ladder: None,
        output_lost: false,
    };

    fn step(&self) -> Option<Step> {
        self.ladder.map(|ladder| ladder.step)
    }
}

/// What happens to the peer.
impl Peer {
    pub(super) fn end(&mut self, ending: Ending, turn: &mut Turn<'_>) {
        if self.departure().ending.is_some() {
            return;
        }
        let now = self.own_time(turn.now);
        if self.departure().cause.is_none() && self.health != Health::DeadlineExceeded {
            self.watch.last_progress = now;
            self.judge(Health::Healthy, None, turn);
        }
        self.departure_mut().ending = Some(ending);
        self.start_leaving(now);
        // A stream has nothing to wait for: a server may hold its connection open for ever.
        if !self.kind.is_process() && !self.kind.has_channel() {
            self.mark_gone(turn.now);
        }
    }

    /// The channel closed, with `cause` [`Cause::Dead`], or broke the protocol.
    pub(super) fn hang_up(&mut self, cause: Cause, turn: &mut Turn<'_>) {
        let process = self.kind.is_process();
        if self.departure().hung_up || !self.gives_result() {
            return;
        }
        // A command that closes its stdout is not dead, but no result can follow.
        if process && self.kind.is_stream() && cause == Cause::Dead {
            self.departure_mut().hung_up = true;
            return;
        }
        if self.is_watched() {
            self.judge(Health::Dead, None, turn);
        }
        self.start_leaving(self.own_time(turn.now));
        let departure = self.departure_mut();
        departure.hung_up = true;
        let (finished, step) = (departure.ending.is_some(), departure.step());
        if process {
            // Only an exit proves that a process died, so after EOF it has the cancel grace.
            if cause == Cause::ProtocolError && !finished {
                self.convict(cause, None, Step::Terminate, turn);
            }
        } else if step >= Some(Step::Terminate) {
            // The adapter is removing it, and will say when it is gone.
        } else if finished {
            self.mark_gone(turn.now);
        } else if self.settings().observe_only && step.is_none() {
            self.settle(cause, None, turn.now);
            self.mark_gone(turn.now);
        } else {
            self.settle(cause, None, turn.now);
            self.climb(Step::Terminate, turn);
        }
    }

    pub(super) fn exited(&mut self, exit: Exit, leftovers: bool, turn: &mut Turn<'_>) {
        if !self.kind.is_process() || self.departure().exit.is_some() {
            return;
        }
        self.departure_mut().exit = Some(exit);
        if !leftovers || self.keeps_leftovers() || self.departure().alone {
            return self.mark_gone(turn.now);
        }
        self.settle(Cause::Exited, None, turn.now);
        match self.departure().step() {
            None => {
                self.pause(false, turn.now);
                self.departure_mut().leaving_since = Some(self.own_time(turn.now));
            }
            // A dump signal often kills a wrapping shell while the program under it is still writing.
            Some(Step::Dump) => {}
            Some(_) => self.climb(Step::Terminate, turn),
        }
    }

    pub(super) fn gone(&mut self, turn: &mut Turn<'_>) {
        self.departure_mut().alone = true;
        if !self.kind.is_process() {
            if self.is_watched() {
                self.judge(Health::Dead, None, turn);
            }
            self.mark_gone(turn.now);
        } else if self.departure().exit.is_some() {
            self.mark_gone(turn.now);
        }
    }

    pub(super) fn dumped(&mut self, turn: &mut Turn<'_>) {
        if self.departure().step() == Some(Step::Dump) {
            self.climb(Step::Cancel, turn);
        }
    }

    /// The caller asks for this one peer to stop. Its second request is one to kill.
    pub(super) fn request_stop(&mut self, turn: &mut Turn<'_>) {
        let departure = self.departure();
        let repeated = departure.stop_requested && !departure.only_drained;
        self.stop(if repeated { Step::Kill } else { Step::Cancel }, turn);
    }

    /// The caller is stopping every peer, which says nothing about its patience with this one.
    pub fn drain(&mut self, turn: &mut Turn<'_>) {
        let first = !self.departure().stop_requested || self.departure().only_drained;
        self.stop(Step::Cancel, turn);
        self.departure_mut().only_drained = first && self.policy.rules() >= Rules::Second;
    }

    /// The caller wants the peer removed, whatever its policy.
    pub(super) fn stop(&mut self, least: Step, turn: &mut Turn<'_>) {
        let departure = self.departure_mut();
        (departure.stop_requested, departure.only_drained) = (true, false);
        // A ladder that is under way keeps its pace, unless the request is to kill.
        if departure.gone_at.is_none() && (departure.ladder.is_none() || least == Step::Kill) {
            let cause = departure.ending.map_or(Cause::Cancelled, |_| Cause::Completed);
            self.settle(cause, None, turn.now);
            self.climb(least, turn);
        }
    }

    pub(super) fn extend_grace(&mut self, span: u64, now: Now) {
        let cap = self.silence().wait_cap;
        let span = span.min(self.deadline().saturating_sub(now.real));
        // Only a peer that did nothing wrong may ask for more time.
        if let Departure { cause: Some((Cause::Cancelled, _)), ladder: Some(ladder), .. } =
            self.departure_mut()
        {
            ladder.extend(span, cap, now);
        }
    }

    pub(super) fn consumer_stalled(&mut self, turn: &mut Turn<'_>) {
        let timed = self.settings().consumer_timeout != NEVER;
        let limit = timed.then_some(Limit::ConsumerTimeout);
        if self.departure().gone_at.is_some() {
            self.settle(Cause::ConsumerStalled, limit, turn.now);
            self.departure_mut().output_lost = true;
        } else {
            self.convict(Cause::ConsumerStalled, limit, Step::Cancel, turn);
        }
    }

    /// Removes the peer on our own judgement, unless we only observe.
    pub(super) fn convict(
        &mut self,
        cause: Cause,
        limit: Option<Limit>,
        least: Step,
        turn: &mut Turn<'_>,
    ) {
        if !self.settings().observe_only {
            self.settle(cause, limit, turn.now);
            self.climb(least, turn);
        }
    }

    /// Takes the ladder to at least the step `least`.
    pub(super) fn climb(&mut self, least: Step, turn: &mut Turn<'_>) {
        let departure = *self.departure();
        if departure.gone_at.is_some() || departure.step() >= Some(least) {
            return;
        }
        let never_started = self.health == Health::Stuck && !self.watch.announced;
        let listening = !departure.hung_up && departure.exit.is_none();
        let can_cancel = self.kind.cancellable && listening && !never_started;
        let ladder = Ladder::take(least, can_cancel, self.settings(), turn.now);
        self.departure_mut().ladder = Some(ladder);
        // A look that was taken for an expiry says nothing about this step.
        self.cold_mut().look = None;
        turn.emit(Command::Step(ladder.step));
        if ladder.step == Step::GiveUp {
            self.departure_mut().hung_up = true;
            self.mark_gone(turn.now);
        }
    }

    fn settle(&mut self, cause: Cause, limit: Option<Limit>, now: Now) {
        let verdict = self.verdict(limit, now);
        self.departure_mut().cause.get_or_insert((cause, verdict));
    }

    fn start_leaving(&mut self, own: u64) {
        if self.is_watched() {
            self.cold_mut().look = None;
        }
        self.departure_mut().leaving_since.get_or_insert(own);
    }

    pub(super) fn mark_gone(&mut self, now: Now) {
        if self.departure().gone_at.is_none() {
            self.departure_mut().gone_at = Some(now.observed());
            // Its result may have been written after an earlier look, just before it went.
            self.cold_mut().look = None;
        }
    }

    fn departure(&self) -> &Departure {
        &self.cold().departure
    }

    fn departure_mut(&mut self) -> &mut Departure {
        &mut self.cold_mut().departure
    }
}

/// What follows from it.
impl Peer {
    pub fn keeps_leftovers(&self) -> bool {
        self.policy.keeps_leftovers() && self.departure().ladder.is_none()
    }

    pub(super) fn is_watched(&self) -> bool {
        let Departure { leaving_since, gone_at, cause, .. } = self.departure();
        leaving_since.is_none() && gone_at.is_none() && cause.is_none()
    }

    pub(super) fn departure_expiries(&self, turn: &Turn<'_>) -> PendingExpiries {
        let (departure, now) = (self.departure(), turn.now);
        if let Some(gone_at) = departure.gone_at {
            // While we hold the channel up, a look cannot reach the result at the back of it.
            let readable = self.awaits_result() && self.cold().hold.blocked_at.is_none();
            let channel = if readable { now.real } else { NEVER };
            let impatient = (self.patience_ends(gone_at, now), Expiry::ConsumerStalled);
            return [(channel, Expiry::ChannelAbandoned), self.consumer_expiry(now), impatient];
        }
        if let Some(ladder) = departure.ladder {
            let step = (ladder.due(turn.drain, now), Expiry::Escalate(ladder.next_step()));
            return [step, NO_EXPIRY, NO_EXPIRY];
        }
        let overstayed = match departure.leaving_since {
            Some(since) if !self.settings().observe_only => {
                let due = self.when_own(since.saturating_add(self.time_to_leave()), now);
                let expiry = match (departure.exit, departure.ending) {
                    (Some(_), _) if self.keeps_background_jobs() => Expiry::Background,
                    (Some(_), _) => Expiry::Escalate(Step::Terminate),
                    (None, Some(_)) => Expiry::Overstayed(Cause::Completed),
                    (None, None) => Expiry::Overstayed(Cause::Dead),
                };
                (due.min(self.deadline()), expiry)
            }
            _ => NO_EXPIRY,
        };
        [overstayed, self.consumer_expiry(now), NO_EXPIRY]
    }

    /// The wait that the departing peer is in, where it counts observed time.
    pub(super) fn current_wait(&self) -> u64 {
        let wait = match self.departure() {
            Departure { gone_at: Some(_), .. } => self.patience(),
            Departure { ladder: Some(ladder), .. } => wait_after(ladder.step, self.settings()),
            _ if self.settings().observe_only => NEVER,
            _ => self.time_to_leave(),
        };
        if wait == 0 { NEVER } else { wait }
    }

    pub(super) fn outcome(&mut self, turn: &Turn<'_>) -> Option<Outcome> {
        let departure = *self.departure();
        let undelivered = self.cold().hold.blocked_at.is_some() && !departure.output_lost;
        if departure.gone_at.is_none() || self.awaits_result() || undelivered {
            return None;
        }
        let natural = match departure.ending {
            _ if self.kind.is_process() => Cause::Exited,
            Some(_) => Cause::Completed,
            None => Cause::Dead,
        };
        let (cause, verdict) =
            departure.cause.unwrap_or_else(|| (natural, self.verdict(None, turn.now)));
        Some(Outcome {
            cause,
            verdict,
            exit: departure.exit,
            last_step: departure.step(),
            ending: departure.ending,
            output_lost: departure.output_lost,
        })
    }

    /// Whether the result of a process that has gone may still be in its channel or its stdout.
    fn awaits_result(&self) -> bool {
        let Departure { hung_up, ending, output_lost, .. } = self.departure();
        self.kind.is_process()
            && self.gives_result()
            && ending.is_none()
            && !hung_up
            && !output_lost
    }

    /// The outcome must follow at once, or a drain could come between it and the new peer. So jobs
    /// that are still held up by their consumer at the deadline are removed.
    fn keeps_background_jobs(&self) -> bool {
        self.settings().given.keep_background_jobs
            && self.kind.is_plain_command()
            && self.cold().hold.blocked_at.is_none()
    }

    fn time_to_leave(&self) -> u64 {
        let grace = self.settings().cancel_grace;
        if self.departure().exit.is_some() { grace.min(LEFTOVERS_WAIT) } else { grace }
    }

    fn gives_result(&self) -> bool {
        self.kind.has_channel() || self.kind.is_stream() || self.kind.is_rpc_server()
    }

    fn patience_ends(&self, gone_at: u64, now: Now) -> u64 {
        let Some(blocked_at) = self.cold().hold.blocked_at else { return NEVER };
        let ends = now.when_observed(blocked_at.max(gone_at).saturating_add(self.patience()));
        if self.must_end() { ends } else { ends.max(self.first_deadline().0) }
    }

    /// Whether it has been asked to stop, or was removed at a deadline, even one since withdrawn.
    fn must_end(&self) -> bool {
        let Departure { stop_requested, cause, .. } = self.departure();
        *stop_requested || matches!(cause, Some((Cause::Deadline, _)))
    }

    /// A consumer may take as long as it likes over the last output, unless a stop request or a
    /// deadline has promised an end. Then it must keep taking some.
    fn patience(&self) -> u64 {
        let settings = self.settings();
        let has_work_deadline = self.cold().extensions.work_deadline.is_some();
        let has_deadline =
            (settings.deadline != NEVER || has_work_deadline) && !settings.observe_only;
        let promised = self.must_end() || has_deadline;
        if promised { settings.kill_wait.max(LEAST_PATIENCE) } else { NEVER }
    }
}
