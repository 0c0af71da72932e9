//! The watchdog's probe is evidence only, and nothing of one attempt reaches the next.

use std::time::Duration;

use unwedge_core::stream::{
    Answer, BuiltIn, Finding, Notice, PROBE_TIMEOUT, StreamEnding, Target, Watchdog,
};
use unwedge_core::wire::Frame;
use unwedge_core::{Health, Input, Policy, Time};

const DELTA: &[u8] = b"{\"response\":\"Hi\",\"done\":false}\n";
const DONE: &[u8] = b"{\"done\":true}\n";

struct Request {
    watchdog: Watchdog,
    now: Time,
}

impl Request {
    fn under(policy: &Policy) -> Self {
        let watchdog = Watchdog::new(Time::ZERO, policy, BuiltIn::Ollama);
        let mut watchdog = watchdog.probing(target(), PROBE_TIMEOUT);
        watchdog.handle_body(Time::ZERO, watchdog.attempt(), DELTA);
        Self { watchdog, now: Time::ZERO }
    }

    fn stalled() -> Self {
        let mut request = Self::under(&Policy::default());
        assert_eq!(request.run_for(301), ["probe", "stalled", "close"]);
        request
    }

    /// Lets time pass, and names what the watchdog asks for and concludes.
    fn run_for(&mut self, seconds: u64) -> Vec<&'static str> {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(due) = self.watchdog.poll_timeout().filter(|due| *due <= end) {
            self.watchdog.handle_timeout(due);
        }
        self.now = end;
        let notices = std::iter::from_fn(|| self.watchdog.poll_notice());
        let named = notices.filter_map(|notice| match notice {
            Notice::Probe => Some("probe"),
            Notice::Ended(conclusion) => Some(conclusion.ending.as_str()),
            Notice::Close => Some("close"),
            Notice::Probed(diagnosis) => Some(diagnosis.finding.as_str()),
            _ => None,
        });
        named.collect()
    }
}

fn target() -> Target {
    Target::new("ollama", "smol")
}

fn available() -> Answer {
    Answer::new(target(), Finding::Available)
}

#[test]
fn a_stall_closes_the_stream_without_waiting_for_its_one_probe() {
    let mut request = Request::stalled();
    let attempt = request.watchdog.attempt();
    request.watchdog.handle_answer(attempt, &available());
    request.watchdog.handle_answer(attempt, &available());
    assert_eq!(request.run_for(3600), ["available"]);
    assert_eq!((request.watchdog.attempt(), request.watchdog.poll_timeout()), (attempt, None));
}

#[test]
fn a_probe_that_never_answers_times_out_and_a_late_answer_is_dropped() {
    let mut request = Request::stalled();
    assert_eq!(request.run_for(4), [""; 0]);
    assert_eq!(request.run_for(1), ["timeout"]);
    request.watchdog.handle_answer(request.watchdog.attempt(), &available());
    assert_eq!(request.run_for(60), [""; 0]);
}

#[test]
fn an_answer_that_was_not_asked_for_does_not_reset_progress() {
    let mut request = Request::under(&Policy::default());
    assert_eq!(request.run_for(299), [""; 0]);
    request.watchdog.handle_answer(request.watchdog.attempt(), &available());
    assert_eq!(request.run_for(2), ["probe", "stalled", "close"]);
}

#[test]
fn the_bytes_frames_and_answers_of_an_earlier_attempt_are_fenced_off() {
    let mut request = Request::stalled();
    let first = request.watchdog.attempt();
    let second = request.watchdog.restart(request.now, BuiltIn::Ollama);
    assert!(second > first);
    assert_eq!(request.run_for(200), [""; 0]);

    let Request { watchdog, now } = &mut request;
    watchdog.handle(*now, first, Input::Start);
    watchdog.handle(*now, first, Frame::TunnelBody(DELTA.into()).input().unwrap());
    watchdog.handle_body(*now, first, DONE);
    watchdog.handle_close(*now, first);
    assert_eq!(request.run_for(101), ["probe", "stalled", "close"]);

    request.watchdog.handle_answer(first, &available());
    request.watchdog.handle_answer(second, &Answer::new(target(), Finding::Unavailable));
    assert_eq!(request.run_for(0), ["unavailable"]);
}

#[test]
fn only_a_stall_is_probed() {
    let deadline = Policy::builder().deadline(Duration::from_secs(10)).build().unwrap();
    assert_eq!(Request::under(&deadline).run_for(3600), ["truncated", "close"]);

    let mut request = Request::under(&Policy::default());
    request.watchdog.handle_close(request.now, request.watchdog.attempt());
    assert_eq!(request.run_for(0), ["truncated", "close"]);
}

#[test]
fn a_terminal_event_ends_the_watch_and_the_close_follows_shortly() {
    let mut request = Request::under(&Policy::default());
    request.watchdog.handle_body(request.now, request.watchdog.attempt(), DONE);
    assert_eq!(request.run_for(0), [StreamEnding::Completed.as_str()]);
    assert_eq!(request.run_for(1), ["close"]);
    assert_eq!(request.watchdog.poll_timeout(), None);
}

#[test]
fn an_observed_stream_is_probed_and_left_to_recover() {
    let mut request = Request::under(&Policy::builder().observe_only(true).build().unwrap());
    assert_eq!(request.run_for(3600), ["probe", "timeout"]);
    request.watchdog.handle_body(request.now, request.watchdog.attempt(), DELTA);
    let notice = request.watchdog.poll_notice();
    assert!(matches!(notice, Some(Notice::Verdict(verdict)) if verdict.health == Health::Healthy));
}
