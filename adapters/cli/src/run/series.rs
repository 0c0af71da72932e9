//! The attempts of one run, from the first to the one that no other follows.

use unwedge_core::restart::{Action, Attempt, Decision, RestartPolicy};
use unwedge_driver::internal::Manager;
use unwedge_driver::journal::Journal;
use unwedge_driver::{Peer, Signal, now};

use super::attempt::{Ended, Launcher};
use super::current::Current;
use super::health::Stop;
use super::history::History;
use super::input::Input;
use super::records::Records;
use super::reporter::Reporter;
use super::stream::Stream;
use crate::restart::explain;
use crate::status::{Failure, Status};

pub struct Series<'a> {
    pub launcher: Launcher<'a>,
    pub policy: &'a RestartPolicy,
    pub current: &'a Current,
    pub journal: Option<&'a Journal>,
    pub reporter: &'a mut Reporter,
    pub records: &'a mut Records,
    pub stream: Stream<'a>,
    pub input: Input,
}

impl Series<'_> {
    /// Follows the `first` attempt and each later one, and returns how the last ended.
    pub fn run(mut self, first: (Attempt, Result<Peer, Failure>)) -> Ended {
        let (mut next, mut history) = (first, History::default());
        let ended = loop {
            let attempt = next.0;
            let mut ended = self.follow(next.1);
            let exit = ended.result.as_ref().ok().and_then(|outcome| outcome.exit());
            if ended.result.is_ok() && self.launcher.args.may_restart() {
                self.current.await_signals();
            }
            let decision = self.current.end(attempt, ended.for_restarter(), exit);
            history.push(&ended, &decision);
            self.announce(&ended, &decision, history.is_flaky());
            if !matches!(decision.action(), Action::Restart { .. }) {
                break ended;
            }
            self.reporter.warn(self.input.rewind());
            self.reporter.next_attempt();
            let manager = Manager::inherited(self.launcher.policy, self.reporter.kind, true);
            let start = |attempt| self.launcher.start(attempt, Vec::new());
            match self.current.start_next(manager, start) {
                Some(started) => next = started,
                None => {
                    history.stopped();
                    self.wait_was_ended(&mut ended);
                    break ended;
                }
            }
        };
        history.add_to(&mut self.records.extra);
        ended
    }

    fn follow(&mut self, started: Result<Peer, Failure>) -> Ended {
        self.records.extra.clear();
        match started {
            Ok(peer) => {
                self.launcher.follow(&peer, self.reporter, self.records, self.stream.anew())
            }
            Err(failure) => Ended::unstarted(failure),
        }
    }

    fn announce(&mut self, ended: &Ended, decision: &Decision, flaky: bool) {
        if self.launcher.args.restart.given().is_none() {
            return;
        }
        self.journal.inspect(|journal| journal.record_restart(now(), decision));
        match (decision.action(), &ended.result) {
            (Action::Restart { delay, .. }, result) => {
                // The last attempt's failure is told as we exit.
                if let Err(failure) = result {
                    self.reporter.say(failure.message.clone());
                }
                self.reporter.warn(self.records.restart(ended.pid, decision, delay));
            }
            _ if flaky => self.reporter.flaky(decision.attempt()),
            _ => {}
        }
        if let Some(words) = explain(decision, self.policy, ended.result.as_ref().ok()) {
            self.reporter.say(format!("{} {words}", self.reporter.label));
        }
    }

    fn wait_was_ended(&mut self, ended: &mut Ended) {
        let Some(stop) = self.current.why_finished() else { return };
        self.reporter.say(format!("not restarting {}, because {stop}", self.reporter.label));
        // A shell leaves its loop or its script only if it sees us die of Ctrl-C.
        if matches!(stop, Stop::Interrupt(Signal::INT)) && ended.result.is_ok() {
            ended.status = Status::Raise(Signal::INT.number());
        }
    }
}
