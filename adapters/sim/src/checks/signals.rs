//! No signal follows a reap or reaches a stranger. Each belongs to its step, and each step's
//! signal reaches the whole tree.

use unwedge_core::Step;
use unwedge_driver::Signal;

use super::{Case, Finding, ensure, is_action};
use crate::history::{Entry, Fact, Target};

pub(super) fn check(case: &Case<'_>) -> Result<(), Finding> {
    let mut reached = None;
    for (place, &Entry { stamp: now, fact, .. }) in case.entries.iter().enumerate() {
        match fact {
            Fact::Step(step) => {
                reached = Some(step);
                check_delivery(case, place, step)?;
            }
            Fact::Signal { target: Target::Hook | Target::Keeper, .. } => {}
            Fact::Signal { pid, signal, target } => {
                ensure!(target == Target::Member, now, "signal {signal} went to {pid}: {target:?}");
                let expected = match Signal::from_number(signal) {
                    Some(Signal::KILL | Signal::STOP) => {
                        reached >= Some(Step::Kill) || case.keeper_killed(place)
                    }
                    Some(Signal::TERM) => {
                        reached == Some(Step::Terminate) && !comes_later(case, place, pid)
                    }
                    Some(Signal::CONT) => matches!(reached, Some(Step::Dump | Step::Terminate)),
                    _ => reached == Some(Step::Dump),
                };
                // The last sweep of a group catches a member that was born behind the scan.
                let swept = signal == Signal::KILL.number() && case.frozen_at(place);
                ensure!(
                    expected || swept,
                    now,
                    "{pid} got signal {signal} at the step {reached:?}"
                );
            }
            Fact::KillActionBegan => {
                ensure!(reached >= Some(Step::Terminate), now, "its kill action ran too soon");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether `pid` is not to be asked to end yet, at the entry at `place`, because the child goes first.
pub(super) fn comes_later(case: &Case<'_>, place: usize, pid: u32) -> bool {
    case.peer_state.script.setup.child_first
        && pid != case.machine.table.processes[case.peer_state.leader].pid
        && !case.entries[..place]
            .iter()
            .any(|entry| matches!(entry.fact, Fact::Exited(_) | Fact::KeeperLossSeen))
}

fn check_delivery(case: &Case<'_>, place: usize, step: Step) -> Result<(), Finding> {
    // What a dead keeper leaves is killed as soon as that is seen, whatever the step.
    if case.frozen_at(place) || case.keeper_killed(place) {
        return Ok(());
    }
    let ends = |fact| is_action(fact) || fact == Fact::KeeperLossSeen;
    let during = || case.entries[place + 1..].iter().take_while(|entry| !ends(entry.fact));
    for entry in during() {
        let Fact::Reachable(pid) = entry.fact else { continue };
        let count = |signal: Signal| {
            let sent = Fact::Signal { pid, signal: signal.number(), target: Target::Member };
            during().filter(|entry| entry.fact == sent).count()
        };
        let delivered = match step {
            // It may be gone by the time that the child has exited and we have seen that.
            Step::Terminate if case.peer_state.script.setup.child_first => {
                let is_child = pid == case.machine.table.processes[case.peer_state.leader].pid;
                (usize::from(is_child)..=1).contains(&count(Signal::TERM))
                    && count(Signal::CONT) > 0
            }
            Step::Terminate => count(Signal::TERM) == 1 && count(Signal::CONT) == 1,
            _ => count(Signal::KILL) > 0,
        };
        // A failed call can keep a signal from a member, and never sends it twice.
        let waived = || count(Signal::TERM) <= 1 && case.waive_between(entry.stamp, entry.stamp);
        ensure!(delivered || waived(), entry.stamp, "{step} did not reach {pid} as it should");
    }
    Ok(())
}
