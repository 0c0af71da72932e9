//! A command that has worked may rest for as long as one that has not.

use unwedge_sim::{Cause, Policy, Script, World};

use crate::{ended, minutes, seconds};

fn cause(policy: Policy, script: Script) -> Cause {
    let mut world = World::with(policy);
    let peer = world.add(script.exit(0));
    world.run_for(minutes(10));
    ended(&world, peer).cause()
}

#[test]
fn after_any_kind_of_work_it_has_the_whole_progress_timeout_and_no_more() {
    for work in
        [Script::compute, Script::download, Script::append, Script::read_input, Script::delegate]
    {
        let resting = |span| work(Script::command(), minutes(3)).sleep(seconds(span));
        assert_eq!(cause(Policy::default(), resting(100)), Cause::Exited);
        assert_eq!(cause(Policy::default(), resting(140)), Cause::Stuck);
    }
}

#[test]
fn a_pong_timeout_that_is_given_shortens_the_rest() {
    let policy = Policy::builder().pong_timeout(seconds(10)).build().unwrap();
    assert_eq!(
        cause(policy, Script::command().compute(minutes(3)).sleep(seconds(15))),
        Cause::Stuck
    );
}

#[test]
fn a_blip_does_not_buy_a_window() {
    let script = Script::command().sleep(seconds(115)).compute(seconds(1)).sleep(seconds(20));
    assert_eq!(cause(Policy::default(), script), Cause::Stuck);
}
