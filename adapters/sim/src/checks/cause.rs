//! A peer's cause is true, and was already true at its first step, so it cannot have changed.

use unwedge_core::{Cause, Health, Limit};

use super::{Case, Finding, ensure, is_action};
use crate::history::{Deed, Entry, Fact, Stamp};
use crate::span::duration;

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let Some(first) = case.find(is_action) else { return Ok(()) };
    let (earlier, Entry { stamp: now, fact, .. }) = (&case.entries[..first], case.entries[first]);
    let (stepped, requested) =
        (matches!(fact, Fact::Step(_)), case.stop_requests(first).count() > 0);
    let acted = stepped && !requested;
    ensure!(
        !(acted && case.peer_state.policy.is_observe_only()),
        now,
        "it was only to be observed"
    );

    let cause = case.entries.iter().find_map(|entry| match entry.fact {
        Fact::Outcome(ended) => Some(ended.cause),
        _ => None,
    });
    let Some(cause) = cause else { return Ok(()) };
    let heard = |deed| case.before(first, Fact::Heard(deed));
    let health = earlier.iter().rev().find_map(|entry| match entry.fact {
        Fact::Verdict(health, _) => Some(health),
        _ => None,
    });
    let exited = earlier.iter().find(|entry| matches!(entry.fact, Fact::Exited(_)));
    let age = now.at - case.before(first, Fact::Added).unwrap_or(now).earliest;
    let past_deadline = age >= case.peer_state.limit(Limit::Deadline);
    // It was given the cancel grace to go by itself, and had not gone at the last look.
    let overstayed = |since| {
        let grace = case.peer_state.limit(Limit::CancelGrace);
        let look = case.last_look(first).unwrap_or(now);
        (now.silence_since(since, grace) >= grace || past_deadline) && !case.exited_before(look)
    };
    // What it left behind was not to be kept, and was given its moment to finish.
    let lingered = |since: Stamp| {
        let wait = case.leftovers_wait();
        let cut_short =
            past_deadline || heard(Deed::Breach).is_some() || consumer_stalled(case, first);
        !case.peer_state.policy.keeps_leftovers()
            && (now.grace_since(since, wait) >= wait || cut_short)
    };
    let process = case.peer_state.script.form.is_process();
    let true_then = match cause {
        Cause::Exited if case.before(first, Fact::KeeperLossSeen).is_some() => true,
        Cause::Exited => exited.is_some_and(|exit| !acted || lingered(exit.stamp)),
        Cause::Completed => heard(Deed::Result).is_some_and(|at| !acted || overstayed(at)),
        Cause::Cancelled => requested,
        Cause::Stuck => health == Some(Health::Stuck),
        Cause::Deadline => health == Some(Health::DeadlineExceeded),
        Cause::Dead => {
            heard(Deed::Eof).is_some_and(|at| !process || overstayed(at))
                && case.before(first, Fact::WroteResult).is_none()
        }
        Cause::ProtocolError => heard(Deed::Breach).is_some(),
        Cause::ConsumerStalled => consumer_stalled(case, first),
        _ => false,
    };
    ensure!(true_then, now, "its cause is {cause}, which was not true at {fact:?}");

    let convicted = matches!(health, Some(Health::Stuck | Health::DeadlineExceeded));
    let blamed = matches!(cause, Cause::Stuck | Cause::Deadline);
    let binding = convicted && !case.peer_state.policy.is_observe_only();
    ensure!(blamed || !binding, now, "it was removed as {health:?}, but its cause is {cause}");
    if let Some(outcome) = case.caller.outcome() {
        let settled = outcome.verdict().evidence.elapsed;
        ensure!(settled <= duration(now.at), now, "its cause was settled later, at {settled:?}");
    }
    Ok(())
}

/// Whether the consumer had taken nothing for its timeout, by the entry at `end`.
fn consumer_stalled(case: &Case<'_>, end: usize) -> bool {
    let (mut since, mut prompt_at) = (None, None);
    for entry in &case.entries[..end] {
        match entry.fact {
            Fact::Prompt(true) => prompt_at = prompt_at.or(Some(entry.stamp.at)),
            // A consumer that was prompt for no time at all may have taken nothing.
            Fact::Prompt(false) => {
                let caught_up = prompt_at.take().is_some_and(|at| at < entry.stamp.at);
                since = since.filter(|_| !caught_up).or(Some(entry.stamp));
            }
            Fact::Took => since = Some(entry.stamp),
            _ => {}
        }
    }
    let (now, timeout) = (case.entries[end].stamp, case.peer_state.limit(Limit::ConsumerTimeout));
    prompt_at.is_none_or(|at| at == now.at)
        && since.is_some_and(|since| now.at - since.earliest >= timeout)
}
