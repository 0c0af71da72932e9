//! Children that the caller spawned, with its runtime's own API.

use std::os::unix::process::CommandExt;
use std::process;

use unwedge_tests::{fixture, is_gone, steps};

use crate::harness::*;

fn own(script: &str) -> process::Command {
    let mut command = process::Command::new(fixture());
    command.args(steps(script));
    command
}

fn adopt<R: Host>(command: process::Command, policy: PolicyBuilder) -> Peer {
    supervisor::<R>().adopt(R::child(command).0, &policy.build().unwrap()).unwrap()
}

async fn its_pipes_and_status_come_with_it<R: Host>() {
    let peer = adopt::<R>(own("cat exit 7"), patient());
    peer.write_stdin("hello").await.unwrap();
    peer.close_stdin();
    let story = follow(&peer).await;
    assert_eq!((&story.stdout[..], story.outcome.exit()), (&b"hello"[..], Some(Exit::Code(7))));
}

async fn a_stuck_one_goes_with_its_descendants_and_our_group_is_spared<R: Host>() {
    let adopted = async |own_group: bool| {
        let tether = Tether::new();
        let mut command = own(&format!("{tether} fork [ hang ] hang"));
        if own_group {
            command.process_group(0);
        }
        let outcome = ended(&adopt::<R>(command, curt())).await;
        assert_eq!(outcome.cause(), Cause::Stuck);
        tether.assert_free();
        outcome.containment().unwrap()
    };
    let containments = zip(adopted(true), adopted(false)).await;
    assert_eq!(containments, (Containment::GroupAndTraced, Containment::Traced));
}

async fn one_that_has_exited_still_gives_its_output<R: Host>() {
    let (child, pid) = R::child(own("say early exit 4"));
    until("it has exited", || is_gone(pid)).await;
    let story = follow(&supervisor::<R>().adopt(child, &Policy::default()).unwrap()).await;
    assert_eq!((&story.stdout[..], story.outcome.exit()), (&b"early\n"[..], Some(Exit::Code(4))));
}

async fn one_that_is_refused_is_killed<R: Host>() {
    let supervisor = supervisor::<R>();
    supervisor.drain(MOMENT).await;
    let child = own("hang").spawn().unwrap();
    let pid = child.id();
    assert!(matches!(supervisor.adopt(child, &Policy::default()), Err(Error::Draining)));
    assert!(is_reaped(pid));
}

everywhere!(
    its_pipes_and_status_come_with_it,
    a_stuck_one_goes_with_its_descendants_and_our_group_is_spared,
    one_that_has_exited_still_gives_its_output,
    one_that_is_refused_is_killed,
);
