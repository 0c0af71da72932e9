//! One peer under other limits, and how far the record can be trusted about it.

use crate::clock::Now;
use crate::journal::Fact;
use crate::peer::Peer;
use crate::time::NEVER;
use crate::{Command, Health, Input, Limit, Step, Verdict};

#[derive(Debug)]
pub(super) struct Subject {
    pub peer: Peer,
    /// The real time of its next review.
    pub due: u64,
    /// How many reviews it has had since the record last moved on, and when that was.
    pub reviews: (u64, u32),
    /// The ping that the recorded run is waiting on.
    recorded_ping: Option<u32>,
    /// Since when the recorded run has been asking, with no pong or progress to stop it.
    asking_since: Option<u64>,
    /// The time of the last recorded sample.
    sampled_at: Option<u64>,
    /// The last health that was told as a fact.
    told: Health,
    /// Whether an unproven verdict has been told since then, and whether it still stands.
    doubt: Doubt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Doubt {
    None,
    Told,
    /// It has shown life since. More of the same would be told between every two samples.
    Dispelled,
}

impl Subject {
    pub fn new(peer: Peer) -> Self {
        Self {
            due: NEVER,
            reviews: (0, 0),
            recorded_ping: peer.watch.ping_outstanding.then_some(peer.watch.ping),
            asking_since: None,
            sampled_at: None,
            told: peer.health,
            doubt: Doubt::None,
            peer,
        }
    }

    /// What a recorded input amounts to here, where other pings were sent.
    pub fn translate(&mut self, input: Input, now: u64) -> Option<Input> {
        match input {
            Input::Pong(number) => {
                self.recorded_ping.take_if(|ping| *ping == number)?;
                self.asking_since = None;
                let watch = &self.peer.watch;
                return Some(if watch.ping_outstanding {
                    Input::Pong(watch.ping)
                } else {
                    Input::Life
                });
            }
            Input::Sample(_) => self.sampled_at = Some(now),
            _ => {}
        }
        Some(input)
    }

    pub fn made_progress(&mut self) {
        self.asking_since = None;
    }

    /// Takes note of a command of the recorded run, and returns what that shows, if anything.
    pub fn witness(&mut self, command: Command, now: Now) -> Option<Fact> {
        if let Command::Ping(number) = command {
            self.recorded_ping = Some(number);
        }
        match command {
            Command::Ping(_) | Command::Sample => {
                self.asking_since.get_or_insert(now.real);
                None
            }
            // The recorded run asked and had no answer, which settles the doubt.
            Command::Verdict(recorded)
                if is_for_silence(&recorded)
                    && self.told != Health::Stuck
                    && self.peer.health == Health::Stuck =>
            {
                (self.told, self.doubt) = (Health::Stuck, Doubt::None);
                Some(Fact::Command(Command::Verdict(self.peer.verdict(recorded.limit, now))))
            }
            Command::Step(step) if self.is_spared(step) => {
                Some(Fact::CutShort { step, verdict: self.peer.verdict(None, now) })
            }
            _ => None,
        }
    }

    /// What to tell of a command that was given under the other limits.
    pub fn report(&mut self, command: Command, now: u64) -> Option<Fact> {
        match command {
            Command::Verdict(verdict) if is_for_silence(&verdict) && !self.was_asked(now) => {
                let first = self.doubt == Doubt::None;
                first.then(|| {
                    self.doubt = Doubt::Told;
                    Fact::Unproven(verdict)
                })
            }
            Command::Verdict(verdict) => {
                let changed = core::mem::replace(&mut self.told, verdict.health) != verdict.health;
                let news = changed || self.doubt != Doubt::Dispelled;
                self.doubt = match (self.doubt, verdict.health) {
                    (Doubt::None, _) => Doubt::None,
                    (_, Health::Busy) => Doubt::Dispelled,
                    _ if changed || self.peer.watch.last_progress >= self.peer.watch.other_life => {
                        Doubt::None
                    }
                    _ => Doubt::Dispelled,
                };
                news.then_some(Fact::Command(command))
            }
            Command::Step(_) | Command::Outcome(_) => Some(Fact::Command(command)),
            _ => None,
        }
    }

    /// Whether the recorded run looked for life through the later half of the pong timeout.
    fn was_asked(&self, now: u64) -> bool {
        let kind = self.peer.kind;
        let halfway = now.saturating_sub(self.peer.policy.life_window(kind) / 2);
        let asking = self.asking_since.is_some_and(|since| since <= halfway);
        match kind.is_sampled() {
            true => asking && self.sampled_at >= Some(halfway),
            false => asking || !kind.has_channel(),
        }
    }

    /// Whether the recorded run took `step` against a peer that here has not come to it.
    fn is_spared(&self, step: Step) -> bool {
        let Some(departure) = self.peer.rare.as_ref().map(|rare| rare.departure) else {
            return true;
        };
        match departure.ladder {
            Some(ladder) => ladder.step < step,
            None => departure.leaving_since.is_none() && departure.gone_at.is_none(),
        }
    }
}

fn is_for_silence(verdict: &Verdict) -> bool {
    verdict.health == Health::Stuck
        && matches!(verdict.limit, Some(Limit::ProgressTimeout | Limit::PongTimeout))
}
