//! A keeper's death is noticed, and then all that can be traced of its tree is killed.

use unwedge_core::Exit;
use unwedge_driver::Signal;

use super::{CONFIRMATION, Case, Finding, ensure};
use crate::fault::Fault;
use crate::history::{Fact, Target};

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let Some(death) = case.find(|fact| fact == Fact::Fault(Fault::KeeperKilled)) else {
        return Ok(());
    };
    let died = case.entries[death].stamp;
    let noticed = case.until(0, |fact| matches!(fact, Fact::KeeperLossSeen | Fact::Outcome(_)));
    let took = noticed.observed.saturating_sub(died.observed);
    ensure!(
        took <= CONFIRMATION + case.fault_rates.exit_lag,
        died,
        "its keeper's death went unnoticed"
    );

    let Some(seen) = case.find(|fact| fact == Fact::KeeperLossSeen) else { return Ok(()) };
    let kept = case.peer_state.policy.keeps_leftovers() && reported_exit(case, death);
    if kept || case.frozen_at(seen) {
        return Ok(());
    }
    for entry in &case.entries[seen..] {
        let Fact::Traceable(pid) = entry.fact else { continue };
        let kill = Fact::Signal { pid, signal: Signal::KILL.number(), target: Target::Member };
        let killed = case.before(case.entries.len(), kill).is_some_and(|it| it.at <= noticed.at);
        ensure!(
            killed || case.waive_between(noticed, noticed),
            noticed,
            "{pid} outlived its keeper"
        );
    }
    Ok(())
}

/// What the outcome at `place` is to say of a child whose keeper died before it reported an exit.
pub(super) fn presumed_exit(case: &Case<'_>, place: usize) -> Option<Exit> {
    case.before(place, Fact::KeeperLossSeen)?;
    let death = case.find(|fact| fact == Fact::Fault(Fault::KeeperKilled))?;
    let findable = case.machine.system.has_procfs || case.machine.system.subreaper;
    let exit = if findable { Exit::Signal(Signal::KILL.number()) } else { Exit::Unknown };
    (!reported_exit(case, death)).then_some(exit)
}

/// Whether the keeper had reaped the child before its `death`.
fn reported_exit(case: &Case<'_>, death: usize) -> bool {
    case.before(death, Fact::ChildReaped).is_some()
}
