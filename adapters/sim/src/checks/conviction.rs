//! A wedged peer is convicted within 100 ms of its limit, in time that the supervisor observed.

use unwedge_core::{Health, Limit};

use super::conduct::Conduct;
use super::{CONFIRMATION, Case, Finding, ensure, is_action};
use crate::history::{Deed, Fact, Load, Stamp};

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let Some(added) = case.find(|fact| fact == Fact::Added) else { return Ok(()) };
    let left = case.find(ends_watching).unwrap_or(case.entries.len());
    let (mut conduct, mut convicted) = (Conduct::new(case.peer_state), false);
    for place in 0..=left {
        let entry = case.entries.get(place);
        let now = entry.map_or(case.now, |entry| entry.stamp);
        if place > added && !convicted {
            let lapsed = lapsed(case, &conduct, now);
            ensure!(lapsed.is_none(), now, "it was not convicted, though past {lapsed:?}");
        }
        let Some(entry) = entry else { break };
        conduct.note(entry);
        match entry.fact {
            Fact::Verdict(health, _) => convicted = health == Health::Stuck,
            Fact::Heard(Deed::Trigger) if !convicted => {
                let stuck = |fact| matches!(fact, Fact::Verdict(Health::Stuck, _));
                let late =
                    case.until(place, |fact| stuck(fact) || ends_watching(fact)).own - now.own;
                ensure!(
                    late <= CONFIRMATION,
                    now,
                    "it declared itself stuck, and was not believed"
                );
            }
            Fact::DeadlinePassed => {
                let late = case.until(place, ends_watching).observed - now.observed;
                // A clock that was set back reaches the deadline that much later.
                ensure!(
                    late <= CONFIRMATION + case.machine.clock.skew,
                    now,
                    "it outran its deadline"
                );
            }
            _ => {}
        }
    }
    Ok(())
}

fn ends_watching(fact: Fact) -> bool {
    is_action(fact)
        || matches!(
            fact,
            Fact::Heard(Deed::Result | Deed::Eof | Deed::Breach)
                | Fact::Exited(_)
                | Fact::KeeperLossSeen
                | Fact::Verdict(Health::DeadlineExceeded, _)
        )
}

/// A limit that the peer has passed by more than a confirmation takes.
fn lapsed(case: &Case<'_>, conduct: &Conduct<'_>, now: Stamp) -> Option<Limit> {
    let setting = |limit| case.peer_state.limit(limit);
    let past = |since: Stamp, span: u64| now.own - since.own > span.saturating_add(CONFIRMATION);
    // Use of the CPU is dated by the sample that finds it, and a worker is pinged before that.
    let sampling = 2 * conduct.ping_interval() + case.fault_rates.scan_lag;
    let waits_over = |extra: u64| {
        conduct.waits.iter().all(|wait| {
            past(wait.declared, wait.span.saturating_add(extra))
                || past(wait.first, setting(Limit::WaitCap).saturating_add(extra))
        })
    };
    if !waits_over(0) {
        return None;
    }
    if let Some(since) = conduct.in_transition() {
        return past(since, setting(Limit::StartupTimeout)).then_some(Limit::StartupTimeout);
    }
    if past(conduct.heartbeat, conduct.watchdog) {
        return Some(Limit::Watchdog);
    }
    if conduct.owes_progress() && past(conduct.progress, setting(Limit::BusyLimit)) {
        return Some(Limit::BusyLimit);
    }
    if case.peer_state.script.form.dialect().is_some() {
        let silent = past(conduct.life, setting(Limit::ProgressTimeout));
        return silent.then_some(Limit::ProgressTimeout);
    }
    let extra = if conduct.maybe_busy.is_some() { sampling } else { 0 };
    let pong = setting(Limit::PongTimeout).saturating_add(extra);
    // Far from a conviction it is read each eighth of its window, which is remembered in 32nds.
    let window =
        conduct.quiet_window().map(|it| it.saturating_add(it / 4 + it / 32).saturating_add(extra));
    let rest = window.unwrap_or(pong);
    let must_show_life = match conduct.owes_progress() {
        true => past(conduct.progress, setting(Limit::ProgressTimeout).saturating_add(extra)),
        false => case.peer_state.script.form.has_channel(),
    };
    // What a poller uses while its time is not counted is rightly taken for life.
    let discounted = now.at - conduct.progress.earliest > now.own - conduct.progress.own;
    let lifeless = past(conduct.life, pong)
        && past(conduct.bulk, pong)
        && conduct.load.0 < Load::Hidden
        && conduct.maybe_busy.is_none_or(|last| past(last, rest))
        && !(conduct.polls && discounted);
    (must_show_life && lifeless && waits_over(extra)).then_some(Limit::PongTimeout)
}
