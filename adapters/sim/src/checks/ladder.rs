//! Steps only escalate, and each gets its grace: no less, and no more than 100 ms over.

use unwedge_core::{Limit, Step};

use super::{CONFIRMATION, Case, Finding, ensure, is_action};
use crate::history::{Deed, Fact, Request};

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    for (place, entry) in case.entries.iter().enumerate() {
        match entry.fact {
            Fact::Step(step) => check_step(case, place, step)?,
            Fact::Request(request) => check_request(case, place, request)?,
            _ => {}
        }
    }
    Ok(())
}

fn check_step(case: &Case<'_>, place: usize, step: Step) -> Result<(), Finding> {
    let taken = case.entries[place].stamp;
    let grace = match step {
        Step::Dump => case.peer_state.limit(Limit::DumpWait),
        Step::Cancel => case.peer_state.limit(Limit::CancelGrace),
        Step::Terminate => case.peer_state.limit(Limit::Grace),
        Step::Kill => case.peer_state.limit(Limit::KillWait),
        _ => 0,
    };
    let extended = case.find(|fact| matches!(fact, Fact::Heard(Deed::Extend(_)))).is_some();
    let most = match step {
        Step::Terminate if extended => grace.max(case.peer_state.limit(Limit::WaitCap)),
        _ => grace,
    };
    let waited = case.until(place + 1, is_action).observed - taken.observed;
    ensure!(waited <= most.saturating_add(CONFIRMATION), taken, "nothing followed {step} in time");

    let next = case.entries.iter().enumerate().skip(place + 1).find_map(|(place, entry)| {
        if let Fact::Step(next) = entry.fact { Some((place, entry.stamp, next)) } else { None }
    });
    let Some((end, now, next)) = next else { return Ok(()) };
    ensure!(next > step, now, "{next} came after {step}");
    ensure!(next != Step::GiveUp || step == Step::Kill, now, "we gave up without killing");
    let given = now.grace_since(taken, grace) >= grace;
    ensure!(
        given || is_hurried(case, end, step, next),
        now,
        "{next} cut short the wait after {step}"
    );
    Ok(())
}

/// Whether there was a reason for the step `next`, at `end`, not to wait for `step`.
fn is_hurried(case: &Case<'_>, end: usize, step: Step, next: Step) -> bool {
    let now = case.entries[end].stamp;
    let requests: Vec<_> = case.stop_requests(end).collect();
    let killed = requests.iter().filter(|request| **request == Request::Stop).count() > 1
        || requests.iter().any(|request| matches!(request, Request::Kill | Request::DropLoop));
    let earlier = || case.entries[..end].iter();
    let drained = earlier().any(|entry| match entry.fact {
        Fact::Request(Request::Drain(within)) => {
            now.at - entry.stamp.at >= if step < Step::Terminate { within / 2 } else { within }
        }
        _ => false,
    });
    let past_asking = earlier().any(|entry| {
        matches!(
            entry.fact,
            Fact::Exited(_) | Fact::KeeperLossSeen | Fact::Heard(Deed::Eof | Deed::Breach)
        )
    });
    match step {
        Step::Kill => false,
        _ if drained || (killed && next == Step::Kill) => true,
        // Only a signal leaves no way to tell that the dump is done.
        Step::Dump => past_asking || !case.peer_state.script.setup.dump_signal,
        Step::Cancel => past_asking,
        _ => false,
    }
}

fn check_request(case: &Case<'_>, place: usize, request: Request) -> Result<(), Finding> {
    let asked = case.entries[place].stamp;
    let stops = case.stop_requests(place).filter(|earlier| *earlier == Request::Stop).count();
    let promises = match request {
        Request::Stop if stops > 0 => vec![(Step::Kill, 0)],
        Request::Stop | Request::Release => vec![(Step::Dump, 0)],
        Request::Kill | Request::DropLoop => vec![(Step::Kill, 0)],
        Request::Drain(within) => {
            vec![(Step::Dump, 0), (Step::Terminate, within / 2), (Step::Kill, within)]
        }
        Request::Pause | Request::Resume | Request::Assign => Vec::new(),
    };
    for (least, within) in promises {
        let kept = |fact| {
            matches!(fact, Fact::Outcome(_)) || matches!(fact, Fact::Step(step) if step >= least)
        };
        let took = case.until(0, kept).observed.saturating_sub(asked.observed);
        ensure!(
            took <= within.saturating_add(CONFIRMATION),
            asked,
            "{request:?} brought no {least}"
        );
    }
    Ok(())
}
