use unwedge_tests::{Tether, eventually, is_gone, signal};
use unwedge_tokio::{Cause, Exit, Signal, Stdin, Step};

use crate::setup::{ALL, under};
use crate::supervised::{Supervised, command, patient};

#[test]
fn a_grandchild_that_holds_stdout_is_removed_and_reported() {
    under(ALL, |setup| {
        let tether = Tether::new();
        let steps = format!(
            "{tether} fork [ fork [ pid hang ] ] wait block USR1 say ready await USR1 say last"
        );
        let mut child = Supervised::start(setup, &steps, patient());
        let lines = [child.line(), child.line()];
        let grandchild: u32 = lines.iter().find_map(|line| line.parse().ok()).unwrap();
        child.peer.signal(Signal::USR1);

        let outcome = child.outcome();
        tether.assert_free();
        assert_eq!((outcome.cause(), outcome.exit()), (Cause::Exited, Some(Exit::Code(0))));
        assert_eq!(child.output, "last\n");
        assert_eq!(child.steps, [Step::Terminate]);
        // What cannot be seen is removed without being named.
        assert_eq!(outcome.leftovers(), Vec::from_iter((!setup.portable).then_some(grandchild)));
    });
}

#[test]
fn a_child_that_leaves_nothing_sees_no_step() {
    under(ALL, |setup| {
        let mut child = Supervised::start(setup, "fork [ say a ] wait exit 4", patient());
        let outcome = child.outcome();
        assert_eq!((outcome.exit(), outcome.last_step()), (Some(Exit::Code(4)), None));
        assert_eq!(outcome.leftovers(), [0; 0]);
    });
}

#[test]
fn a_kept_server_survives_and_can_still_write() {
    under(ALL, |setup| {
        let tether = Tether::new();
        // Far more than a pipe holds, so somebody must be reading.
        let steps = format!("block USR1 fork [ pid await USR1 flood 1 80 {tether} ] cat");
        let policy = patient().keep_leftovers(true);
        let command = command(setup, &steps, policy).stdin(Stdin::piped());
        let mut child = Supervised::spawned_by(|supervisor| supervisor.spawn(command).unwrap());
        let server = child.line().parse().unwrap();
        child.peer.close_stdin();
        let outcome = child.outcome();
        assert!(outcome.success());
        assert_eq!(child.steps, []);
        drop(child);

        assert!(!is_gone(server));
        signal(server, Signal::USR1);
        eventually("the server has finished", || is_gone(server));
        // It takes the tether only once all of its writes have succeeded.
        tether.assert_free();
    });
}
