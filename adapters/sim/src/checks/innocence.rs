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
use crate::span::NEVER;

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let mut conduct = Conduct::new(case.site);
    for (place, entry @ &Entry { stamp: now, fact, .. }) in case.entries.iter().enumerate() {
        conduct.note(entry);
        let Fact::Verdict(health @ (Health::Stuck | Health::DeadlineExceeded), limit) = fact else {
            continue;
        };
        let look = case.last_look(place).filter(|it| now.observed - it.observed <= CONFIRMATION);
        let Some(look) = look else {
            return Err(Finding(now, format!("it was found {health} without a last look")));
        };
        let exited =
            |entry: &Entry| matches!(entry.fact, Fact::Exited(_)) && entry.stamp.at < look.at;
        ensure!(!case.entries.iter().any(exited), now, "it was found {health} after it had exited");

        if health == Health::DeadlineExceeded {
            let age = now.at - case.before(place, Fact::Added).unwrap_or(now).earliest;
            ensure!(age >= case.site.limit(Limit::Deadline), now, "its deadline had not passed");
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
    let setting = |limit| case.site.limit(limit);
    let (form, pong) = (case.site.script.form, setting(Limit::PongTimeout));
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
        }
        _ => Some("that limit did not apply to it"),
    }
}

/// Whether it was computing at the last look, or had been just before.
///
/// Use shows only between two samples, which span at least the last half of a ping interval. A
/// stretch of a twenty-fifth of the pong timeout is over 1% of any two windows that it straddles.
fn was_computing(case: &Case<'_>, conduct: &Conduct<'_>, look: Stamp) -> bool {
    let pong = case.site.limit(Limit::PongTimeout);
    let present = (conduct.load.0 == Load::Plain).then_some((conduct.load.1, look));
    let seen = |(began, ended): (Stamp, Stamp)| {
        let ended = if ended.at > look.at { look } else { ended };
        ended.up.saturating_sub(began.up) > pong / 25
            && look.silence_since(ended, pong) + pong / 50 < conduct.ping_interval() / 2
    };
    // One suspension after another can use up a window in which the peer never ran.
    let suspensions = case.machine.history.iter().filter(|entry| {
        entry.fact == Fact::Fault(Fault::Suspend) && look.up.abs_diff(entry.stamp.up) < pong
    });
    let sampled = case.site.script.form.dialect().is_none();
    sampled && conduct.computed.iter().copied().chain(present).any(seen) && suspensions.count() < 2
}
