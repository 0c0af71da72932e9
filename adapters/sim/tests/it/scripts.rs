//! A script means the same wherever its words stand.

use unwedge_sim::{Exit, Script, Step, World};

use super::{ended, seconds};

#[test]
fn a_command_hears_cancel_if_its_handler_is_set_inside_a_loop() {
    let mut world = World::default();
    let script = Script::command().forever(|it| it.on_cancel(|it| it.exit(7)).sleep(seconds(1)));
    let peer = world.add(script);
    world.run_for(seconds(5));
    world.stop(peer);
    world.run_for(seconds(5));
    assert_eq!(world.steps(peer), [Step::Cancel]);
    assert_eq!(ended(&world, peer).exit(), Some(Exit::Code(7)));
}
