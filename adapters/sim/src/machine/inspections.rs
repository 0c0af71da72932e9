//! Work that no sample shows is life, and what only looks like it is not.

use std::time::Duration;

use unwedge_driver::diagnosis::{ProcessState, Relation};

use crate::script::act::{Act, Task};
use crate::span::nanos;
use crate::{Limit, Outcome, Policy, Script, World};

const MINUTE: Duration = Duration::from_secs(60);

/// How it ends under the default limits. The checks include that no stranger was signalled.
fn outcome_of(script: Script) -> Outcome {
    let mut world = World::with(Policy::default());
    let peer = world.add(script);
    world.run_for(32 * MINUTE);
    world.check().unwrap();
    world.outcome(peer).unwrap()
}

fn at(task: Task, span: Duration) -> Script {
    Script::command().then(Act::Task(task, nanos(span)))
}

#[test]
fn each_kind_of_work_is_spared_for_long_and_removed_at_the_busy_limit() {
    for task in Task::WORK {
        assert!(outcome_of(at(task, 20 * MINUTE).exit(0)).success(), "{task:?}");
        let endless = outcome_of(at(task, 600 * MINUTE));
        assert_eq!(endless.verdict().limit, Some(Limit::BusyLimit), "{task:?}");
    }
}

#[test]
fn a_descendants_work_counts_as_the_childs_does() {
    for task in Task::WORK {
        let script = Script::command().fork(|_| at(task, 10 * MINUTE).exit(0)).sleep(10 * MINUTE);
        assert!(outcome_of(script.exit(0)).success(), "{task:?}");
    }
}

#[test]
fn no_lookalike_delays_a_conviction() {
    for task in Task::LOOKALIKES {
        let verdict = outcome_of(at(task, 600 * MINUTE)).verdict();
        assert_eq!(verdict.evidence.since_life.as_secs(), 120, "{task:?}");
    }
}

#[test]
fn the_diagnosis_says_who_is_at_the_other_end_and_how_it_is() {
    for (task, on, relation, state) in [
        (Task::QueueBehindSleeper, "file_lock", Relation::Outside, ProcessState::Idle),
        (Task::ListenToSharedServer, "tcp", Relation::Outside, ProcessState::Busy),
        (Task::ListenToCaller, "pipe", Relation::Ancestor, ProcessState::Busy),
    ] {
        let outcome = outcome_of(at(task, 600 * MINUTE));
        let wait = &outcome.snapshot().unwrap().diagnosis().waits[0];
        assert_eq!(
            (wait.on.as_str(), wait.others[0].relation, wait.others[0].state),
            (on, relation, state)
        );
    }
}

#[test]
fn a_watched_process_is_life_while_it_computes() {
    let mut script = Script::command();
    script.setup.watched = Some([Act::Compute(nanos(10 * MINUTE))].into());
    let mut world = World::with(Policy::default());
    let peer = world.add(script);
    world.run_for(11 * MINUTE);
    assert_eq!(world.steps(peer), []);
    world.run_for(2 * MINUTE);
    assert_eq!(world.outcome(peer).unwrap().verdict().limit, Some(Limit::ProgressTimeout));
    assert!(world.machine().table.processes[0].is_alive());
}
