//! Real time, what the supervisor's clock says, and when the supervisor is away.

use unwedge_core::Time;

use crate::history::Stamp;

#[derive(Debug)]
pub(crate) struct Clock {
    pub stamp: Stamp,
    away: bool,
    pub in_turn: bool,
    /// Whether the supervisor has been frozen in this turn, and may be acting on an old reading.
    pub frozen_in_turn: bool,
    /// The sum of the backward steps.
    pub skew: u64,
    epoch: u64,
    /// The real time at which the supervisor's clock is back where it once was.
    behind_until: u64,
    /// The observed time at the last turn.
    last_turn: u64,
    /// Time that passed between a turn and a backward step, and so never showed on the clock.
    erased: u64,
}

impl Clock {
    pub fn new(epoch: u64) -> Self {
        let stamp = Stamp::default();
        Self {
            stamp,
            away: false,
            in_turn: false,
            frozen_in_turn: false,
            skew: 0,
            epoch,
            behind_until: 0,
            last_turn: 0,
            erased: 0,
        }
    }

    /// What the supervisor's clock says.
    pub fn read(&self) -> Time {
        Time::from_nanos(self.epoch.saturating_add(self.stamp.at - self.skew))
    }

    /// Returns for how much of `span` the supervisor was present, and for how much of that its
    /// clock was moving on.
    pub fn pass(&mut self, span: u64) -> (u64, u64) {
        let present = if self.away { 0 } else { span };
        let moving = present.saturating_sub(self.behind_until.saturating_sub(self.stamp.at));
        self.stamp.up += span;
        self.stamp.present += present;
        self.stamp.observed += repay(&mut self.erased, moving);
        self.jump(span);
        (present, moving)
    }

    pub fn leave(&mut self) {
        self.stamp.absences_begun += u64::from(!self.away);
        self.away = true;
    }

    pub fn come_back(&mut self) {
        self.away = false;
        self.stamp.absences_ended = self.stamp.absences_begun;
    }

    /// The whole machine stands still, and only the clock runs.
    pub fn suspend(&mut self, span: u64) {
        let was_away = self.away;
        self.leave();
        self.jump(span);
        if !was_away {
            self.come_back();
        }
    }

    /// Returns how much time this erases.
    pub fn step_back(&mut self, span: u64) -> u64 {
        let span = span.min(self.stamp.at - self.skew);
        self.skew += span;
        let erased = span.min(self.stamp.observed - self.last_turn);
        self.erased += erased;
        self.behind_until = self.behind_until.max(self.stamp.at) + span;
        erased
    }

    pub fn freeze(&mut self) {
        self.frozen_in_turn = true;
        self.leave();
    }

    /// The absence is not over until the turn is.
    pub fn thaw(&mut self) {
        self.away = false;
    }

    pub fn begin_turn(&mut self) {
        self.come_back();
        self.in_turn = true;
    }

    pub fn end_turn(&mut self) {
        (self.in_turn, self.frozen_in_turn) = (false, false);
        (self.stamp.earliest, self.last_turn) = (self.stamp.at, self.stamp.observed);
        self.come_back();
    }

    fn jump(&mut self, span: u64) {
        self.stamp.at = self.stamp.at.saturating_add(span);
        if !self.frozen_in_turn {
            self.stamp.earliest = self.stamp.at;
        }
    }
}

/// What is left of `span` once it has made up for time that was counted and then `erased`.
pub(super) fn repay(erased: &mut u64, span: u64) -> u64 {
    let repaid = span.min(*erased);
    *erased -= repaid;
    span - repaid
}
