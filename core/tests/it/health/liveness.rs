use std::time::Duration;

use unwedge_core::health::{Liveness, Phase, SettingError};

use super::{at, ms};

#[test]
fn one_wedged_loop_among_turning_ones_is_not_alive() {
    let judge = |now| Liveness::default().judge(at(now), [at(now), at(1000)], Phase::Serving);
    assert!(judge(5999).is_ready());
    assert!(!judge(6000).is_alive());
    assert_eq!(judge(6000).unready_reason(), Some("wedged"));
}

#[test]
fn draining_and_not_serving_are_alive_but_not_ready() {
    for (phase, reason) in [(Phase::Draining, "draining"), (Phase::NotServing, "not_serving")] {
        let standing = Liveness::default().judge(at(10), [at(9)], phase);
        assert!(standing.is_alive() && !standing.is_ready());
        assert_eq!(standing.unready_reason(), Some(reason));
        assert_eq!(standing.is_draining(), phase == Phase::Draining);
    }
}

#[test]
fn a_tick_that_races_ahead_of_the_reading_is_fresh() {
    let standing = Liveness::default().judge(at(10), [at(11)], Phase::Serving);
    assert!(standing.is_alive());
}

#[test]
fn a_record_holds_for_one_window_from_its_stamp() {
    let holds = |now| Liveness::default().is_current(at(now), at(1000));
    assert_eq!([999, 1000, 5999, 6000].map(holds), [false, true, true, false]);
}

#[test]
fn a_call_bound_above_half_the_window_is_refused() {
    let liveness = Liveness::default();
    assert_eq!(liveness.call_bound(), ms(2000));
    assert!(liveness.with_call_bound(ms(2500)).is_ok());
    assert_eq!(
        liveness.with_call_bound(ms(2501)).unwrap_err().to_string(),
        "a call bound of 2.501s is more than half the liveness window of 5s"
    );
}

#[test]
fn a_short_window_shortens_the_defaults() {
    let liveness = Liveness::new(ms(1000)).unwrap();
    assert_eq!(liveness.call_bound(), ms(500));
    assert_eq!(liveness.interval(), ms(200));
}

#[test]
fn a_zero_or_overflowing_window_is_refused() {
    let setting = "liveness window";
    assert_eq!(Liveness::new(ms(0)), Err(SettingError::Zero(setting)));
    assert_eq!(Liveness::new(Duration::MAX), Err(SettingError::Overflow(setting)));
}
