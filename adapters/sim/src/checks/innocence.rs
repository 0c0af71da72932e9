//! A peer that stays within its limits is never convicted, however the supervisor is paused.
//!
//! Each conviction must be borne out by what the peer did, with the time reckoned as generously
//! to the supervisor as the specification allows.

use unwedge_core::{Health, Limit};

use super::conduct::Conduct;
use super::{CONFIRMATION, Case, Finding, ensure};
use crate::fault::Fault;
use crate::history::{Entry, Fact, Load, Stamp};
use crate::script::Form;
use crate::span::{MILLISECOND, NEVER};

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let mut conduct = Conduct::new(case.peer_state);
    for (place, entry @ &Entry { stamp: now, fact, .. }) in case.entries.iter().enumerate() {
        conduct.note(entry);
        let Fact::Verdict(health @ (Health::Stuck | Health::DeadlineExceeded), limit) = fact else {
            continue;
        };
        let look = case.last_look(place).filter(|it| now.observed - it.observed <= CONFIRMATION);
        let Some(look) = look else {
            return Err(Finding(now, format!("it was found {health} without a last look")));
        };
        ensure!(!case.exited_before(look), now, "it was found {health} after it had exited");

        if health == Health::DeadlineExceeded {
            let age = now.at - case.before(place, Fact::Added).unwrap_or(now).earliest;
            ensure!(
                age >= case.peer_state.limit(Limit::Deadline),
                now,
                "its deadline had not passed"
            );
        } else if !(conduct.triggered && limit == Some(Limit::Watchdog)) {
            if let Fact::Unread(since) = case.entries[place - 1].fact {
                ensure!(since >= look.at, now, "it was found stuck while we left its bytes unread");
            }
            if let Some(defence) = defence(case, &conduct, limit, look, now) {
                return Err(Finding(
                    now,
                    format!("it was found stuck by {limit:?}, but {defence}"),
                ));
            }
        }
    }
    Ok(())
}

/// Why the peer had not passed `limit`, if it had not.
fn defence(
    case: &Case<'_>,
    conduct: &Conduct<'_>,
    limit: Option<Limit>,
    look: Stamp,
    now: Stamp,
) -> Option<&'static str> {
    let setting = |limit| case.peer_state.limit(limit);
    let (form, pong) = (case.peer_state.script.form, setting(Limit::PongTimeout));
    // The shortest limit in force, which sets how much of an absence can pass unnoticed.
    let pace = match conduct.in_transition() {
        Some(_) => setting(Limit::StartupTimeout),
        None if form == Form::Service => conduct.watchdog,
        None => pong,
    };
    let within = |since, span| now.silence_since(since, pace) < span;
    let waiting = conduct.waits.iter().any(|wait| {
        // A service can change its watchdog, and so the pace, in the middle of a wait.
        let pace = if form == Form::Service { NEVER } else { pace };
        now.silence_since(wait.declared, pace) < wait.span
            && now.silence_since(wait.first, pace) < setting(Limit::WaitCap)
    });
    let unless = |innocent: bool, why| innocent.then_some(why);
    match (limit, conduct.in_transition()) {
        _ if waiting => Some("it had declared a wait"),
        (Some(Limit::StartupTimeout), Some(since)) => {
            unless(within(since, pace), "it had time left")
        }
        (Some(Limit::Watchdog), None) => unless(within(conduct.heartbeat, pace), "it had beaten"),
        (Some(Limit::BusyLimit), None) if conduct.owes_progress() => {
            unless(within(conduct.progress, setting(Limit::BusyLimit)), "it had made progress")
        }
        (Some(Limit::ProgressTimeout | Limit::PongTimeout), None)
            if conduct.owes_progress() || form.has_channel() =>
        {
            let recent = within(conduct.progress, setting(Limit::ProgressTimeout));
            let asked = conduct.pinged.is_some_and(|since| !within(since, pong / 3 * 2));
            unless(conduct.owes_progress() && recent, "it had made progress")
                .or(unless(within(conduct.life, pong), "it had shown life"))
                .or(unless(form.has_channel() && !asked, "it had had no time to answer a ping"))
                .or(unless(was_computing(case, conduct, look), "it was computing"))
                .or(unless(
                    was_at_other_work(case, conduct, look),
                    "an inspection would have found it at work",
                ))
                .or(unless(
                    was_resting(case, conduct, look),
                    "it had computed within its quiet window",
                ))
        }
        _ => Some("that limit did not apply to it"),
    }
}

/// Whether it was computing at the last look, or had been just before.
///
/// Use shows only between two samples, which span at least the last half of a ping interval. A
/// stretch of a twenty-fifth of the pong timeout is over 1% of any two windows that it straddles.
fn was_computing(case: &Case<'_>, conduct: &Conduct<'_>, look: Stamp) -> bool {
    let pong = case.peer_state.limit(Limit::PongTimeout);
    // A ping interval is never under a millisecond, however short the pong timeout.
    let windows = pong.max(3 * conduct.ping_interval());
    let present = (conduct.load.0 == Load::Plain).then_some((conduct.load.1, look));
    let seen = |(began, ended): (Stamp, Stamp)| {
        let ended = if ended.at > look.at { look } else { ended };
        ended.up.saturating_sub(began.up) > windows / 25
            && look.silence_since(ended, pong) + windows / 50 < conduct.ping_interval() / 2
    };
    // One suspension after another can use up a window in which the peer never ran.
    let suspensions = case.machine.history.iter().filter(|entry| {
        entry.fact == Fact::Fault(Fault::Suspend) && look.up.abs_diff(entry.stamp.up) < pong
    });
    let sampled = case.peer_state.script.form.dialect().is_none();
    sampled && conduct.computed.iter().copied().chain(present).any(seen) && suspensions.count() < 2
}

/// Whether it had been at work without the CPU for a whole pong timeout, with no faults of the machine.
fn was_at_other_work(case: &Case<'_>, conduct: &Conduct<'_>, look: Stamp) -> bool {
    let (load, began) = conduct.load;
    let pong = case.peer_state.limit(Limit::PongTimeout);
    // An inspection must see one socket or file twice, and they begin late in the timeout.
    let changed_task = case.entries.iter().any(|entry| {
        let before = look.own.checked_sub(entry.stamp.own);
        entry.fact == Fact::Fault(Fault::HiddenWork)
            && before.is_some_and(|before| before < conduct.ping_interval() / 2)
    });
    load == Load::Indirect
        && !changed_task
        && look.own.saturating_sub(began.own) > pong
        && was_measured(case, conduct, look)
}

/// Whether it had computed for a twenty-fifth of its quiet window, within that window.
///
/// What it used before its first sample, one ping interval after its last life, is unknown.
fn was_resting(case: &Case<'_>, conduct: &Conduct<'_>, look: Stamp) -> bool {
    let Some(window) = conduct.quiet_window() else { return false };
    let sampled_from =
        conduct.life.own.saturating_add(conduct.ping_interval()).saturating_add(CONFIRMATION);
    let from = sampled_from.max(look.own.saturating_sub(window));
    let counts = |(began, ended): &(Stamp, Stamp)| {
        ended.own.min(look.own).saturating_sub(began.own.max(from)) > window / 25
    };
    conduct.computed.iter().any(counts) && was_measured(case, conduct, look)
}

/// Whether nothing kept the supervisor from reading its tree on time since its last progress.
///
/// Ask this last, because it counts a waiver.
fn was_measured(case: &Case<'_>, conduct: &Conduct<'_>, look: Stamp) -> bool {
    case.peer_state.script.form.dialect().is_none()
        && conduct.ping_interval() > MILLISECOND
        && look.absences_begun == conduct.progress.absences_ended
        && case.fault_rates.late.0 == 0
        && !case.waive_between(conduct.progress, look)
}
