//! What a child leaves behind has a moment to finish, and no more.

use std::time::Duration;

use unwedge_sim::Step::Terminate;
use unwedge_sim::{Script, World};

use crate::{ended, seconds};

#[test]
fn the_rest_of_a_pipeline_finishes_and_a_daemon_is_removed() {
    let mut world = World::default();
    let [pipeline, daemon] = [1_200, 1_300].map(Duration::from_millis).map(|span| {
        let script = Script::command().fork(|child| child.sleep(span).exit(0));
        world.add(script.sleep(seconds(1)).exit(0))
    });
    world.run_for(seconds(2));
    assert!(ended(&world, pipeline).success() && ended(&world, daemon).success());
    assert_eq!((world.steps(pipeline), world.steps(daemon)), (vec![], vec![Terminate]));
}
