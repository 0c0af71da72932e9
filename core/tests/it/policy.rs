//! Defaults give way to explicit values, and bad values are errors that name the setting.

use std::time::Duration;

use unwedge_core::Limit::{self, *};
use unwedge_core::{PeerKind, Policy, PolicyBuilder, PolicyError};

type Setter = fn(PolicyBuilder, Duration) -> PolicyBuilder;

/// Each setting, with its name and its default for a worker in seconds.
const SETTINGS: [(Limit, &str, Option<u64>, Setter); 12] = [
    (Deadline, "deadline", None, PolicyBuilder::deadline),
    (ProgressTimeout, "progress_timeout", Some(120), PolicyBuilder::progress_timeout),
    (PongTimeout, "pong_timeout", Some(10), PolicyBuilder::pong_timeout),
    (BusyLimit, "busy_limit", Some(1800), PolicyBuilder::busy_limit),
    (StartupTimeout, "startup_timeout", Some(120), PolicyBuilder::startup_timeout),
    (WaitCap, "wait_cap", Some(1800), PolicyBuilder::wait_cap),
    (Watchdog, "watchdog", None, PolicyBuilder::watchdog),
    (ConsumerTimeout, "consumer_timeout", None, PolicyBuilder::consumer_timeout),
    (DumpWait, "dump_wait", None, PolicyBuilder::dump_wait),
    (CancelGrace, "cancel_grace", Some(5), PolicyBuilder::cancel_grace),
    (Grace, "grace", Some(5), PolicyBuilder::grace),
    (KillWait, "kill_wait", Some(3), PolicyBuilder::kill_wait),
];

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The progress timeout, pong timeout, busy limit and startup timeout, with zero for off.
fn limits(builder: PolicyBuilder, kind: PeerKind) -> [u64; 4] {
    let policy = builder.build().unwrap();
    [ProgressTimeout, PongTimeout, BusyLimit, StartupTimeout]
        .map(|limit| policy.limit(limit, kind).map_or(0, |span| span.as_secs()))
}

#[test]
fn each_setting_has_its_name_and_default_and_takes_a_value() {
    for (limit, name, default, set) in SETTINGS {
        assert_eq!(limit.to_string(), name);
        assert_eq!(Policy::default().limit(limit, PeerKind::worker()), default.map(secs));
        let policy = set(Policy::builder(), secs(77)).build().unwrap();
        assert_eq!(policy.limit(limit, PeerKind::worker()), Some(secs(77)));
        assert_eq!(policy.to_builder().build(), Ok(policy));
    }
}

#[test]
fn defaults_depend_on_the_kind() {
    let defaults = |kind| limits(Policy::builder(), kind);
    assert_eq!(defaults(PeerKind::command()), [120, 10, 1800, 120]);
    assert_eq!(defaults(PeerKind::command().sampled(false)), [120, 120, 1800, 120]);
    assert_eq!(defaults(PeerKind::stream()), [300, 300, 1800, 300]);
    assert_eq!(defaults(PeerKind::notifying_command()), [0, 10, 0, 120]);
}

#[test]
fn a_default_gives_way_to_an_explicit_value() {
    let new = Policy::builder;
    for (builder, expected) in [
        (new().progress_timeout(secs(2)), [2, 2, 1800, 2]),
        (new().progress_timeout(secs(3600)), [3600, 10, 7200, 3600]),
        (new().pong_timeout(secs(1000)), [1000, 1000, 2000, 1000]),
        (new().busy_limit(secs(4)), [4, 4, 4, 4]),
        (new().busy_limit(None).startup_timeout(None), [120, 10, 0, 0]),
        (new().service(), [0, 10, 0, 120]),
        (new().service().pong_timeout(secs(1000)).busy_limit(None), [0, 1000, 0, 120]),
        (new().progress_timeout(secs(5)).pong_timeout(secs(5)).busy_limit(secs(5)), [5, 5, 5, 5]),
    ] {
        assert_eq!(limits(builder, PeerKind::worker()), expected);
    }
}

#[test]
fn a_zero_limit_is_an_error_and_a_zero_wait_is_not() {
    for (limit, _, _, set) in SETTINGS {
        let is_wait = matches!(limit, DumpWait | CancelGrace | Grace | KillWait);
        let error = set(Policy::builder(), Duration::ZERO).build().err();
        assert_eq!(error, (!is_wait).then_some(PolicyError::Zero(limit)));
    }
}

#[test]
fn an_overflowing_value_is_an_error_and_is_never_taken_for_off() {
    for (limit, _, _, set) in SETTINGS {
        for span in [Duration::MAX, Duration::from_nanos(u64::MAX)] {
            assert_eq!(set(Policy::builder(), span).build(), Err(PolicyError::Overflow(limit)));
        }
    }
}

#[test]
fn a_contradiction_names_both_settings() {
    let (new, short, long) = (Policy::builder, secs(1), secs(2));
    for (builder, message) in [
        (
            new().pong_timeout(long).progress_timeout(short),
            "pong_timeout must not be longer than progress_timeout",
        ),
        (
            new().progress_timeout(long).busy_limit(short),
            "progress_timeout must not be longer than busy_limit",
        ),
        (
            new().pong_timeout(long).busy_limit(short),
            "pong_timeout must not be longer than busy_limit",
        ),
        (
            new().service().busy_limit(long),
            "busy_limit contradicts turning progress_timeout off: a service owes no progress",
        ),
    ] {
        assert_eq!(builder.build().unwrap_err().to_string(), message);
    }
}

#[test]
fn in_milliseconds_zero_is_the_default_and_nothing_is_converted() {
    let given = |millis: i128| {
        let policy = Policy::builder().service().progress_timeout_ms(millis)?.build()?;
        Ok(policy.limit(ProgressTimeout, PeerKind::stream()).unwrap().as_millis())
    };
    assert_eq!(given(0), Ok(300_000));
    assert_eq!(given(1), Ok(1));
    assert_eq!(given(18_446_744_073_709), Ok(18_446_744_073_709));
    assert_eq!(given(-1), Err(PolicyError::Negative(ProgressTimeout)));
    for millis in [18_446_744_073_710, i64::MAX.into(), i128::MAX] {
        assert_eq!(given(millis), Err(PolicyError::Overflow(ProgressTimeout)));
    }
}
