//! Nothing is left behind but what the outcome names, or what the policy keeps.

use unwedge_core::Step;

use super::{Case, Finding, ensure};
use crate::fault::Fault;
use crate::history::Fact;

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let Some(place) = case.find(|fact| matches!(fact, Fact::Outcome(_))) else { return Ok(()) };
    let now = case.entries[place].stamp;
    let ours = || case.machine.table.processes.iter().filter(|it| it.peer == Some(case.peer));
    for process in ours().filter(|process| process.is_our_child() || process.is_hook()) {
        ensure!(!process.is_zombie(), now, "{} was left a zombie", process.pid);
        let running = process.is_alive() && process.is_hook() && case.now.up > now.up;
        ensure!(!running, now, "its hook was left running");
    }

    let outcome = case.caller.outcome();
    let named = outcome.as_ref().map(|outcome| outcome.survivors());
    for pid in named.unwrap_or_default() {
        ensure!(ours().any(|process| process.pid == *pid), now, "{pid} is named, and is not ours");
    }
    let stepped = case.find(|fact| matches!(fact, Fact::Step(_))).is_some();
    if case.peer_state.policy.keeps_leftovers() && !stepped {
        return Ok(());
    }
    let looks = |fact| super::is_action(fact) || fact == Fact::KeeperLossSeen;
    // A member that comes or goes between two calls can be missed.
    let disturbed =
        (0..=place).any(|place| looks(case.entries[place].fact) && case.frozen_at(place));
    let gave_up = case.has(Fact::Step(Step::GiveUp)) || case.loop_was_dropped();
    // Only a scan can put a name to an orphan, and the last step does not wait for one.
    let killed = case.find(|fact| fact == Fact::Step(Step::Kill)).unwrap_or(place);
    let unscanned =
        case.entries[killed..].iter().any(|it| it.fact == Fact::Fault(Fault::StaleScan));
    let nameless = unscanned || !case.machine.system.has_procfs;
    for entry in &case.entries[place..] {
        let (Fact::Reachable(pid) | Fact::Missed(pid)) = entry.fact else { continue };
        let admitted = gave_up && (nameless || named.is_none_or(|it| it.contains(&pid)));
        // The survivors are named from the last look.
        let unnamed = || gave_up && case.failures(case.until(0, is_last), now) > 0;
        let waived = || case.waive(entry.fact == Fact::Missed(pid) || unnamed());
        ensure!(
            admitted || disturbed || waived(),
            now,
            "{pid} lives on, and the outcome names {named:?}"
        );
    }
    Ok(())
}

fn is_last(fact: Fact) -> bool {
    matches!(fact, Fact::Step(Step::GiveUp) | Fact::Outcome(_))
}
