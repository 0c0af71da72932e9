//! Which members of a tree get the signal of each step, and when.

use std::time::Duration;

use unwedge_driver::Signal;

use crate::history::Fact;
use crate::script::act::Act;
use crate::{Policy, Script, Step, World};

const SECOND: Duration = Duration::from_secs(1);

/// Who got the signal, counting from the child as 0, and in which second.
fn recipients(world: &World, wanted: Signal) -> Vec<(u32, u64)> {
    world.check().unwrap();
    let machine = world.machine();
    let child = machine.table.processes[0].pid;
    let sent = machine.history.iter().filter_map(|entry| match entry.fact {
        Fact::Signal { pid, signal, .. } if signal == wanted.number() => {
            Some((pid - child, entry.stamp.at / crate::span::SECOND))
        }
        _ => None,
    });
    sent.collect()
}

fn stopped_in_mixed_mode(mut script: Script) -> World {
    let mut world = World::default();
    script.setup.child_first = true;
    let peer = world.add(script.fork(|worker| worker).fork(Script::escape));
    world.run_for(SECOND);
    world.stop(peer);
    world.run_for(60 * SECOND);
    world
}

#[test]
fn in_mixed_mode_the_rest_is_asked_to_end_once_the_child_has_exited() {
    let world =
        stopped_in_mixed_mode(Script::command().on_terminate(|it| it.sleep(3 * SECOND).exit(0)));
    let mut asked = recipients(&world, Signal::TERM);
    asked.sort_unstable();
    assert_eq!(asked, [(0, 1), (1, 4), (2, 4)]);
    assert_eq!(recipients(&world, Signal::KILL), []);
}

#[test]
fn in_mixed_mode_a_child_that_stays_is_killed_with_all_the_rest() {
    let world = stopped_in_mixed_mode(Script::command().ignore_terminate());
    assert_eq!(recipients(&world, Signal::TERM), [(0, 1)]);
    assert!((0..3).all(|member| recipients(&world, Signal::KILL).contains(&(member, 6))));
}

fn stuck_with_a_dump(mut script: Script) -> World {
    let policy = Policy::builder().progress_timeout(10 * SECOND).dump_wait(4 * SECOND);
    let mut world = World::with(policy.build().unwrap());
    script.setup.dump_signal = true;
    script.setup.hook = Some([Act::Exit(0)].into());
    let peer = world.add(script.fork(|tee| tee.then(Act::DieOfDump)));
    world.run_for(60 * SECOND);
    assert_eq!(world.steps(peer)[0], Step::Dump);
    world
}

#[test]
fn a_dump_signal_spares_what_it_would_kill_and_a_quick_hook_does_not_end_its_wait() {
    let world = stuck_with_a_dump(Script::command());
    assert_eq!(recipients(&world, Signal::QUIT), [(0, 10)]);
    assert_eq!(recipients(&world, Signal::TERM), [(0, 14), (1, 14)]);
}

#[test]
fn a_dump_signal_that_nothing_handles_goes_to_all() {
    let world = stuck_with_a_dump(Script::command().then(Act::DieOfDump));
    assert_eq!(recipients(&world, Signal::QUIT), [(0, 10), (1, 10)]);
}
