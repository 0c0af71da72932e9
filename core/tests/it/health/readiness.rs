use std::iter::from_fn;

use unwedge_core::health::ProbeVerdict::{self, NotConfigured, Unreachable};
use unwedge_core::health::Role::{self, Gating, ReportOnly};
use unwedge_core::health::{Attempt, Readiness, ReadinessCommand, SettingError};

use super::{at, ms};

const OK: ProbeVerdict = ProbeVerdict::Ok;

fn named(roles: &[Role]) -> impl Iterator<Item = (String, Role)> {
    roles.iter().zip(0..).map(|(role, n)| (format!("p{n}"), *role))
}

fn readiness(roles: &[Role]) -> Readiness {
    Readiness::new(named(roles), None, None).unwrap()
}

#[derive(Debug, Default, PartialEq)]
struct Commands {
    started: Vec<Attempt>,
    aborted: Vec<Attempt>,
    answers: Vec<(bool, Vec<ProbeVerdict>)>,
}

fn drain(readiness: &mut Readiness) -> Commands {
    let mut seen = Commands::default();
    for command in from_fn(|| readiness.poll_command()) {
        match command {
            ReadinessCommand::Start(attempt) => seen.started.push(attempt),
            ReadinessCommand::Abort(attempt) => seen.aborted.push(attempt),
            ReadinessCommand::Answer(_, a) => {
                seen.answers.push((a.is_ready(), a.verdicts().into()))
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    seen
}

fn ask(readiness: &mut Readiness, now: u64) -> Commands {
    readiness.handle_request(at(now));
    drain(readiness)
}

#[test]
fn no_probes_is_ready_at_once() {
    assert_eq!(ask(&mut readiness(&[]), 0).answers, [(true, vec![])]);
}

#[test]
fn a_probe_that_overruns_fails_alone() {
    let mut readiness = readiness(&[Gating, Gating, Gating]);
    let started = ask(&mut readiness, 0).started;
    readiness.handle_verdict(at(5), started[0], OK);
    readiness.handle_verdict(at(1999), started[2], NotConfigured);
    assert_eq!(drain(&mut readiness), Commands::default());
    assert_eq!(readiness.poll_timeout(), Some(at(2000)));

    readiness.handle_timeout(at(2000));
    let seen = drain(&mut readiness);
    assert_eq!(seen.aborted, [started[1]]);
    assert_eq!(seen.answers, [(false, vec![OK, Unreachable, NotConfigured])]);
    assert_eq!(readiness.poll_timeout(), None);
}

#[test]
fn a_report_only_probe_changes_nothing_even_through_the_deadline() {
    let roles = [Gating, ReportOnly];
    let mut readiness = Readiness::new(named(&roles), Some(ms(3000)), Some(ms(3000))).unwrap();
    for attempt in ask(&mut readiness, 0).started {
        readiness.handle_end(at(1), attempt);
    }
    drain(&mut readiness);

    // These attempts start late, so the deadline comes before their timeout.
    ask(&mut readiness, 50);
    readiness.handle_timeout(at(100));
    let started = drain(&mut readiness).started;
    readiness.handle_verdict(at(101), started[0], NotConfigured);
    assert_eq!(readiness.poll_timeout(), Some(at(3050)));
    readiness.handle_timeout(at(3050));
    let answers = drain(&mut readiness).answers;
    assert_eq!(answers, [(true, vec![NotConfigured, Unreachable])]);
}

#[test]
fn concurrent_requests_share_one_attempt() {
    let mut readiness = readiness(&[Gating]);
    let started: Vec<_> = (0..500).flat_map(|n| ask(&mut readiness, n).started).collect();
    assert_eq!(started.len(), 1);
    readiness.handle_verdict(at(600), started[0], OK);
    assert_eq!(drain(&mut readiness).answers, vec![(true, vec![OK]); 500]);
}

#[test]
fn a_slow_close_holds_up_no_answer_and_opens_no_second_connection() {
    let mut readiness = readiness(&[Gating]);
    let first = ask(&mut readiness, 0).started[0];
    readiness.handle_verdict(at(1), first, OK);
    assert_eq!(drain(&mut readiness).answers.len(), 1);

    let seen = ask(&mut readiness, 500);
    assert_eq!((seen.started, seen.answers), (vec![], vec![(true, vec![OK])]));
    readiness.handle_end(at(600), first);
    assert_eq!(ask(&mut readiness, 600).started.len(), 1);
}

#[test]
fn an_attempt_that_will_not_stop_stays_unreachable_and_alone() {
    let mut readiness = readiness(&[Gating]);
    let stuck = ask(&mut readiness, 0).started[0];
    readiness.handle_timeout(at(2000));
    readiness.handle_verdict(at(2500), stuck, OK);
    drain(&mut readiness);
    let seen = ask(&mut readiness, 60_000);
    assert_eq!(seen.started, []);
    assert_eq!(seen.answers, [(false, vec![Unreachable])]);
}

#[test]
fn a_request_after_an_attempt_waits_for_a_fresh_one() {
    let mut readiness = readiness(&[Gating]);
    let first = ask(&mut readiness, 0).started[0];
    readiness.handle_verdict(at(1), first, OK);
    readiness.handle_end(at(1), first);
    drain(&mut readiness);

    assert_eq!(ask(&mut readiness, 2), Commands::default());
    assert_eq!(readiness.poll_timeout(), Some(at(100)));
    readiness.handle_timeout(at(100));
    let second = drain(&mut readiness).started[0];
    readiness.handle_end(at(101), first);
    assert_eq!(drain(&mut readiness), Commands::default());
    readiness.handle_end(at(102), second);
    assert_eq!(drain(&mut readiness).answers, [(false, vec![Unreachable])]);
}

#[test]
fn a_refresh_runs_only_the_gating_probes() {
    let mut readiness = readiness(&[ReportOnly, Gating]);
    readiness.handle_refresh(at(0));
    let started = drain(&mut readiness).started;
    assert_eq!(started.iter().map(|a| a.probe()).collect::<Vec<_>>(), [1]);
    assert!(!readiness.was_ready());
    readiness.handle_verdict(at(1), started[0], OK);
    assert!(readiness.was_ready());
    assert_eq!(readiness.latest().collect::<Vec<_>>(), [None, Some(OK)]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let refusal = |names: &[&str], timeout: Option<u64>, deadline: Option<u64>| {
        let probes = names.iter().map(|name| (name.to_string(), Gating));
        Readiness::new(probes, timeout.map(ms), deadline.map(ms)).err()
    };
    let repeated = SettingError::RepeatedName("db".into());
    assert_eq!(refusal(&["db", "db"], None, None), Some(repeated));
    assert_eq!(refusal(&[""], None, None), Some(SettingError::EmptyName));
    let zero = |setting| Some(SettingError::Zero(setting));
    assert_eq!(refusal(&[], Some(0), None), zero("probe timeout"));
    assert_eq!(refusal(&[], None, Some(0)), zero("readiness deadline"));
    assert!(refusal(&[], Some(2), Some(1)).is_some());
    assert_eq!(refusal(&[], Some(10_000), None), None);
    assert_eq!(refusal(&[], None, Some(500)), None);
}
