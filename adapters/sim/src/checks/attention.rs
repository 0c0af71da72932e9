//! The loop misses no wake-up. Bytes lie unread only for a consumer that is behind, and a peer
//! that has gone, or should have, is dealt with.

use unwedge_core::Limit;

use super::{CONFIRMATION, Case, Finding, ensure, is_action};
use crate::history::{Deed, Fact, Request, Stamp};
use crate::span::{MILLISECOND, NEVER};

/// The longest that the loop waits before it repeats a look that failed.
const RETRY: u64 = 50 * MILLISECOND;

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    check_reading(case)?;
    let fault_rates = case.fault_rates;
    let grace = match case.peer_state.policy.is_observe_only() {
        true => NEVER,
        false => case.peer_state.limit(Limit::CancelGrace),
    };
    let first_action = case.find(is_action).unwrap_or(case.entries.len());
    // Without pidfds an exit is found by polling, well within a confirmation.
    let noticing = CONFIRMATION + fault_rates.exit_lag + 2 * fault_rates.scan_lag;
    // An exit that leaves nothing behind is held to the shorter bound on the end of a tree.
    let exited = case
        .find(|fact| matches!(fact, Fact::Exited(_) | Fact::KeeperLossSeen))
        .filter(|at| *at < first_action);
    let leaving = noticing + exited.map_or(0, |_| case.leftovers_wait());
    let in_time = |took, allowed, from, to| {
        let retries = || case.failures(from, to) * (RETRY + fault_rates.scan_lag);
        took <= allowed || case.waive(took <= allowed + retries())
    };
    for (place, entry) in case.entries.iter().enumerate() {
        let since = match entry.fact {
            Fact::Exited(_) | Fact::TreeGone => case.reportable(place),
            _ => entry.stamp,
        };
        match entry.fact {
            Fact::Heard(Deed::Result | Deed::Eof | Deed::Breach) if place < first_action => {
                let stayed = case.until(place, is_action).own - since.own;
                ensure!(stayed <= grace.saturating_add(leaving), since, "it overstayed unchecked");
            }
            Fact::Exited(_) if place < first_action => {
                let acted = case.until(place, is_action);
                // The wait for leftovers stands still while we hold them up.
                let took = match case.peer_state.policy.keeps_leftovers() {
                    true => acted.observed.saturating_sub(since.observed),
                    false => acted.own.saturating_sub(since.own),
                };
                ensure!(in_time(took, leaving, since, acted), since, "its exit went unnoticed");
            }
            Fact::TreeGone => {
                let ended = case.until(0, |fact| matches!(fact, Fact::Outcome(_)));
                let took = ended.observed.saturating_sub(since.observed);
                let allowed = noticing + fault_rates.exit_lag;
                ensure!(in_time(took, allowed, since, ended), since, "its end went unnoticed");
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_reading(case: &Case<'_>) -> Result<(), Finding> {
    let mut patience = match case.peer_state.policy.is_observe_only() {
        true => NEVER,
        false => case.peer_state.limit(Limit::ConsumerTimeout).saturating_add(CONFIRMATION),
    };
    let (mut prompt, mut unread) = (true, None::<Stamp>);
    let entries = case.entries.iter().map(|entry| (entry.stamp, Some(entry.fact)));
    for (now, fact) in entries.chain([(case.now, None)]) {
        let allowed = case.fault_rates.pipe_lag.saturating_add(if prompt { 0 } else { patience });
        let waited = unread.map_or(0, |since| now.observed - since.observed);
        ensure!(
            waited <= allowed,
            now,
            "its bytes were left unread, with the consumer prompt: {prompt}"
        );
        match fact {
            Some(Fact::Backlog(backlog)) => unread = backlog.then_some(now),
            Some(Fact::Prompt(is)) => (prompt, unread) = (is, unread.map(|_| now)),
            Some(Fact::Took) => unread = unread.map(|_| now),
            Some(Fact::Step(_)) => patience = NEVER,
            // A loop that is being dropped polls, and heeds no wake-up.
            Some(Fact::Outcome(_) | Fact::Request(Request::DropLoop)) => break,
            _ => {}
        }
    }
    Ok(())
}
