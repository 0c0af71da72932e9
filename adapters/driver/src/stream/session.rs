//! A [`Watchdog`] with a clock, a timer and its probe. It outlives the body to await the probe.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use unwedge_core::stream::{Conclusion, Diagnosis, Notice, PendingAnswer, ProviderProbe, Watchdog};
use unwedge_core::{Input, Time};

use super::{BoxError, OnVerdict, Watch};
use crate::api::runtime::{Runtime, Timer};

/// A consumer that is back this soon held nothing up, and the watchdog is spared the news.
const PROMPT: Duration = Duration::from_millis(1);
/// The longest that a [`Timer`] may be set for.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Session {
    watchdog: Watchdog,
    runtime: Box<dyn Runtime>,
    timer: Box<dyn Timer>,
    /// When the timer will fire, if it is set.
    alarm: Option<Time>,
    /// Since when it has been the consumer's turn.
    handed_over: Option<Time>,
    on_verdict: Option<OnVerdict>,
    probe: Option<Box<dyn ProviderProbe>>,
    probe_timeout: Duration,
    asking: Option<PendingAnswer>,
    diagnosis: Option<Diagnosis>,
    closed: bool,
    pub conclusion: Option<Conclusion>,
    pub source: Option<BoxError>,
}

impl Session {
    pub fn new(watch: Watch) -> Self {
        let Watch { runtime, policy, judge, probe, probe_timeout, on_verdict } = watch;
        let mut watchdog = Watchdog::new(runtime.now(), &policy, judge);
        if let Some(probe) = &probe {
            watchdog = watchdog.probing(probe.target(), probe_timeout);
        }
        Self {
            watchdog,
            timer: runtime.timer(),
            runtime,
            alarm: None,
            handed_over: None,
            on_verdict,
            probe,
            probe_timeout,
            asking: None,
            diagnosis: None,
            closed: false,
            conclusion: None,
            source: None,
        }
    }

    pub fn handle(&mut self, input: Input) {
        self.watchdog.handle(self.runtime.now(), self.watchdog.attempt(), input);
    }

    pub fn handle_body(&mut self, bytes: &[u8]) {
        self.watchdog.handle_body(self.runtime.now(), self.watchdog.attempt(), bytes);
    }

    pub fn handle_close(&mut self) {
        self.watchdog.handle_close(self.runtime.now(), self.watchdog.attempt());
    }

    pub fn break_off(&mut self, error: BoxError) {
        self.source = Some(error);
        self.handle(Input::Eof);
    }

    /// Nothing will be read until the consumer asks for more.
    pub fn hand_over(&mut self) {
        self.handed_over = Some(self.runtime.now());
    }

    /// The consumer is back. The time that it took is not held against the provider.
    pub fn take_back(&mut self) {
        if let Some(since) = self.handed_over.take()
            && self.runtime.now().since(since) > PROMPT
        {
            self.watchdog.handle(since, self.watchdog.attempt(), Input::Blocked);
            self.handle(Input::Unblocked);
        }
    }

    /// Whether the connection is to be dropped. The conclusion is then settled.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Does what has fallen due. Poll the response just before: that is the last look.
    pub fn advance(&mut self, cx: &mut Context<'_>) {
        // An answer that was in time counts, however late it is collected.
        self.poll_answer(cx);
        self.watchdog.handle_timeout(self.runtime.now());
        while let Some(notice) = self.watchdog.poll_notice() {
            self.obey(notice, cx);
        }
    }

    /// Ready when it is time to [`advance`](Self::advance) again.
    pub fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(due) = self.watchdog.poll_timeout() else { return Poll::Pending };
        // Each piece of the body puts `due` later. To wake early is cheaper than to follow it.
        if self.alarm.is_none_or(|alarm| due < alarm) {
            self.timer.set(due.since(self.runtime.now()).min(DAY));
            self.alarm = Some(due);
        }
        ready!(self.timer.poll(cx));
        self.alarm = None;
        Poll::Ready(())
    }

    pub fn poll_diagnosis(&mut self, cx: &mut Context<'_>) -> Poll<Option<Diagnosis>> {
        loop {
            self.advance(cx);
            if self.asking.is_none() {
                return Poll::Ready(self.diagnosis.clone());
            }
            ready!(self.poll_timer(cx));
        }
    }

    fn obey(&mut self, notice: Notice, cx: &mut Context<'_>) {
        match notice {
            Notice::Verdict(verdict) => {
                tracing::debug!(health = %verdict.health, evidence = ?verdict.evidence, "stream verdict");
                self.on_verdict.iter_mut().for_each(|report| report(verdict));
            }
            Notice::Probe => {
                self.asking = self.probe.as_ref().map(|probe| probe.ask(self.probe_timeout));
                self.poll_answer(cx);
            }
            Notice::Probed(diagnosis) => {
                let (finding, health) = (diagnosis.finding, diagnosis.health());
                tracing::info!(%finding, %health, "provider probed");
                (self.asking, self.diagnosis) = (None, Some(diagnosis));
            }
            Notice::Ended(conclusion) => {
                tracing::debug!(ending = %conclusion.ending, cause = %conclusion.cause, "stream ended");
                self.conclusion = Some(conclusion);
            }
            Notice::Close => self.closed = true,
            _ => {}
        }
    }

    fn poll_answer(&mut self, cx: &mut Context<'_>) {
        if let Some(Poll::Ready(answer)) = self.asking.as_mut().map(|ask| ask.as_mut().poll(cx)) {
            self.asking = None;
            self.watchdog.handle_answer(self.watchdog.attempt(), &answer);
        }
    }
}
