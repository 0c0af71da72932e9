//! Many peers, one clock and one wheel.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use crate::clock::{Clock, Now, WakeInterval};
use crate::ladder::Drain;
use crate::peer::{Next, Peer, Turn};
use crate::slots::Slots;
use crate::time::{NEVER, nanos, reached};
use crate::wheel::Wheel;
use crate::{Cause, Command, Health, Input, PeerKind, Policy, Time, Verdict};

/// Decides the health and the fate of any number of peers.
///
/// Tell it what happens with [`handle`](Self::handle) and [`handle_timeout`](Self::handle_timeout),
/// carry out what [`poll_command`](Self::poll_command) returns, and sleep no later than
/// [`poll_timeout`](Self::poll_timeout). Calls may come in any order, and a stale id is harmless.
/// Its commands depend only on the calls that pass a time, so a record of those replays exactly.
#[derive(Clone)]
pub struct Supervisor {
    pub(crate) clock: Clock,
    pub(crate) slots: Slots,
    pub(crate) drain: Option<Drain>,
    pub(crate) commands: VecDeque<(PeerId, Command)>,
    wheel: Wheel,
    expired: Vec<u32>,
}

/// Names one peer of one [`Supervisor`]. It is never given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl PeerId {
    /// A small number that no other current peer has, for keeping your own state in a `Vec`.
    /// A later peer may get it again.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.index, self.generation)
    }
}

/// Why a peer could not be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddError {
    /// [`Supervisor::drain`] has been called.
    #[error("the supervisor is draining and takes no new peers")]
    Draining,
    /// Every id is in use.
    #[error("the supervisor has no peer ids left")]
    Full,
}

impl Supervisor {
    /// A supervisor with no peers.
    pub fn new() -> Self {
        Self::starting_at(Now { real: 0, unobserved: 0 })
    }

    pub(crate) fn starting_at(now: Now) -> Self {
        Self {
            clock: Clock::new(now),
            slots: Slots::default(),
            drain: None,
            commands: VecDeque::new(),
            wheel: Wheel::new(),
            expired: Vec::new(),
        }
    }

    /// Starts to watch a peer. Its first command is a verdict of Starting or Healthy.
    ///
    /// # Errors
    /// If the supervisor is draining.
    pub fn add(&mut self, now: Time, policy: &Policy, kind: PeerKind) -> Result<PeerId, AddError> {
        let now = self.clock.advance(now.as_nanos());
        if self.drain.is_some() {
            return Err(AddError::Draining);
        }
        let id = self.slots.claim()?;
        let mut turn = Turn { now, drain: Drain::NONE, id, commands: &mut self.commands };
        let peer = Peer::new(policy.clone(), kind, &mut turn);
        self.install(id.index, peer);
        Ok(id)
    }

    /// Takes in a fact or a request about one peer.
    #[inline]
    pub fn handle(&mut self, now: Time, id: PeerId, input: Input) {
        let now = self.clock.advance(now.as_nanos());
        if !(matches!(input, Input::Progress | Input::Output) && self.slots.stamp(id, now)) {
            self.handle_in_full(id, input);
        }
    }

    /// Does whatever has fallen due. Calling it early, or often, is harmless and cheap.
    #[inline]
    pub fn handle_timeout(&mut self, now: Time) {
        let now = self.clock.advance(now.as_nanos());
        if self.has_timer_due(now.real) {
            self.review_expired(now);
        }
    }

    /// Stops every peer and refuses new ones.
    ///
    /// Each ladder runs at its own pace, but reaches Terminate within half of `within` and Kill
    /// within all of it. The kill wait comes on top. A later call can only shorten this.
    ///
    /// It is not one of a peer's own stop requests: only a second [`Input::Stop`] jumps to Kill.
    pub fn drain(&mut self, now: Time, within: Duration) {
        let drain = Drain::within(self.clock.advance(now.as_nanos()), nanos(within));
        self.drain = Some(drain.sooner(self.drain.unwrap_or(Drain::NONE)));
        for index in self.slots.indices() {
            self.take_turn(index, Peer::drain);
        }
    }

    /// The next thing to do or to report.
    #[inline]
    pub fn poll_command(&mut self) -> Option<(PeerId, Command)> {
        self.commands.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. It may be now.
    ///
    /// This is often sooner than anything is due: a wake-up that comes late is how the supervisor
    /// learns that it was away, and that it must not blame its peers for the gap.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Time> {
        let next = self.wheel.earliest().min(self.clock.check_in());
        (next != NEVER).then_some(Time::from_nanos(next))
    }

    /// A peer's health, or `None` once it has had its outcome.
    pub fn health(&self, id: PeerId) -> Option<Health> {
        self.slots.get(id).map(|peer| peer.health)
    }

    /// A peer's health with its evidence as of the last call, or `None` once it has had its outcome.
    #[doc(hidden)]
    pub fn verdict(&self, id: PeerId) -> Option<Verdict> {
        let mut peer = self.slots.get(id)?.clone();
        peer.watch.last_progress = self.slots.last_progress(id)?;
        Some(peer.verdict(None, self.clock.now()))
    }

    /// How much time a peer will have had at `now`, without absences, pauses and back-pressure.
    /// A [`Proxy`](crate::rpc::Proxy) runs on this.
    pub fn own_time(&self, now: Time, id: PeerId) -> Option<Duration> {
        let now = self.clock.at(now.as_nanos());
        self.slots.get(id).map(|peer| Duration::from_nanos(peer.own_time(now)))
    }

    /// Why a peer is being removed, from its first step until it has had its outcome.
    pub fn cause(&self, id: PeerId) -> Option<Cause> {
        self.slots.get(id)?.cold.as_ref()?.departure.cause.map(|(cause, _)| cause)
    }

    /// Whether a peer's ladder has begun.
    #[doc(hidden)]
    pub fn is_removing(&self, id: PeerId) -> bool {
        self.slots.get(id).is_some_and(|peer| peer.cold().departure.ladder.is_some())
    }

    /// Whether the caller has asked for a peer to stop, by itself or in a drain.
    #[doc(hidden)]
    pub fn is_stop_requested(&self, id: PeerId) -> bool {
        self.slots.get(id).is_some_and(|peer| peer.cold().departure.stop_requested)
    }

    /// Whether what a peer leaves behind would be kept, if it exited now.
    #[doc(hidden)]
    pub fn keeps_leftovers(&self, id: PeerId) -> bool {
        self.slots.get(id).is_some_and(Peer::keeps_leftovers)
    }

    /// How many peers have not had their outcome.
    pub fn len(&self) -> usize {
        self.slots.occupied()
    }

    /// Whether every peer has had its outcome.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether [`drain`](Self::drain) has been called.
    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    /// Puts a peer into a vacant slot, and gives it its timer and its wake interval.
    pub(crate) fn install(&mut self, index: u32, mut peer: Peer) {
        peer.wake_interval = WakeInterval::UNBOUNDED;
        self.slots.fill(index, peer);
        self.take_turn(index, |_, _| {});
    }

    /// Puts a restored peer into its slot. It gets no turn until the next timeout, because a turn
    /// could bring forward a verdict that the original supervisor had yet to give.
    pub(crate) fn reinstate(&mut self, index: u32, mut peer: Peer) {
        peer.wake_interval = WakeInterval::for_limit(peer.shortest_limit());
        self.clock.swap(WakeInterval::UNBOUNDED, peer.wake_interval);
        self.slots.fill(index, peer);
        self.wheel.expire_by(index, self.clock.now().real);
    }

    /// Whether a timeout at the real time `now` would review any peer.
    #[inline]
    pub(crate) fn has_timer_due(&self, now: u64) -> bool {
        reached(self.wheel.earliest(), now)
    }

    fn handle_in_full(&mut self, id: PeerId, input: Input) {
        if self.slots.get(id).is_some() {
            self.take_turn(id.index, |peer, turn| peer.handle(input, turn));
        }
    }

    fn review_expired(&mut self, now: Now) {
        let mut expired = core::mem::take(&mut self.expired);
        self.wheel.expire(now.real, &mut expired);
        // The order of commands must not depend on how the wheel happens to be filed.
        expired.sort_unstable();
        for index in expired.drain(..) {
            self.take_turn(index, Peer::review);
        }
        self.expired = expired;
    }

    fn take_turn(&mut self, index: u32, act: impl FnOnce(&mut Peer, &mut Turn<'_>)) {
        let Some((id, peer)) = self.slots.open(index) else { return };
        let (now, drain) = (self.clock.now(), self.drain.unwrap_or(Drain::NONE));
        let mut turn = Turn { now, drain, id, commands: &mut self.commands };
        act(peer, &mut turn);
        match peer.conclude(&mut turn) {
            Next::Review(due) => {
                let wake_interval = WakeInterval::for_limit(peer.shortest_limit());
                self.clock.swap(
                    core::mem::replace(&mut peer.wake_interval, wake_interval),
                    wake_interval,
                );
                self.wheel.expire_by(index, due.max(now.real));
                self.slots.close(index);
            }
            Next::Outcome(outcome) => {
                self.commands.push_back((id, Command::Outcome(outcome)));
                self.clock.swap(peer.wake_interval, WakeInterval::UNBOUNDED);
                self.wheel.cancel(index);
                self.slots.vacate(id);
            }
        }
    }
}

impl Default for Supervisor {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Supervisor")
            .field("peers", &self.len())
            .field("draining", &self.is_draining())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Ending, Exit};

    const SECOND: Duration = Duration::from_secs(1);

    fn input() -> impl Strategy<Value = Input> {
        use Input::*;
        let usual = [
            Ready,
            Progress,
            Output,
            Life,
            RepeatedOutput,
            Pong(1),
            Pong(2),
            Idle,
            Work,
            Resume,
            Unblocked,
        ];
        let (exit, wait) = (Exited { exit: Exit::Unknown, leftovers: true }, Wait(SECOND * 3));
        let cold = [exit, wait, Pause, Blocked, Trigger, Stop, Eof, Gone, End(Ending::Completed)];
        prop_oneof![
            4 => prop::sample::select(usual.to_vec()),
            1 => prop::sample::select(cold.to_vec()),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(128)
        })]

        #[test]
        fn timers_that_fire_early_change_no_command(
            observe_only: bool,
            calls in prop::collection::vec((0..200u64, 0..24usize, input()), 0..200),
        ) {
            let policy = Policy::builder().progress_timeout(SECOND * 2).pong_timeout(SECOND);
            let policy = policy.busy_limit(SECOND * 5).deadline(SECOND * 12);
            let policy = policy.observe_only(observe_only).build().unwrap();
            let mut lazy = Supervisor::new();
            let ids = [PeerKind::worker(), PeerKind::command(), PeerKind::socket(), PeerKind::stream()]
                .map(|kind| lazy.add(Time::ZERO, &policy, kind).unwrap());
            let (mut eager, mut now) = (lazy.clone(), Time::ZERO);
            for (millis, which, input) in calls {
                now += Duration::from_millis(millis);
                ids.iter().for_each(|id| eager.wheel.expire_by(id.index, now.as_nanos()));
                for supervisor in [&mut lazy, &mut eager] {
                    match ids.get(which) {
                        Some(id) => supervisor.handle(now, *id, input),
                        None => supervisor.handle_timeout(now),
                    }
                }
            }
            prop_assert_eq!(lazy.commands, eager.commands);
        }
    }

    #[test]
    fn a_healthy_peer_and_its_timer_fit_in_128_bytes() {
        let mut supervisor = Supervisor::new();
        let id = supervisor.add(Time::ZERO, &Policy::default(), PeerKind::worker()).unwrap();
        let inputs = [Input::Ready, Input::Pause, Input::Resume, Input::Wait(Duration::MAX)];
        for input in inputs.into_iter().chain([Input::Progress]) {
            supervisor.handle(Time::from_nanos(1), id, input);
        }
        assert_eq!(supervisor.slots.get(id).unwrap().cold, None);
        assert!(supervisor.slots.stamp(id, supervisor.clock.now()), "progress is one store");
        assert!(Slots::BYTES_EACH + size_of::<crate::wheel::Entry>() <= 128);
    }

    #[test]
    fn a_slot_whose_generations_are_spent_is_not_used_again() {
        let mut supervisor = Supervisor::new();
        supervisor.slots = Slots::with_generations(&[u32::MAX], &[0]);
        let last = supervisor.add(Time::ZERO, &Policy::default(), PeerKind::stream()).unwrap();
        supervisor.handle(Time::ZERO, last, Input::Gone);
        let next = supervisor.add(Time::ZERO, &Policy::default(), PeerKind::stream()).unwrap();
        assert_eq!((last.index(), next.index()), (0, 1));
    }
}
