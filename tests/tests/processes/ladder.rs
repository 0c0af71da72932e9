use std::time::Instant;

use unwedge_tests::{Tether, eventually, stat};
use unwedge_tokio::{Cause, Exit, Signal, Step};

use crate::setup::{ALL, under};
use crate::supervised::{SECOND, Supervised, patient};

#[test]
fn what_ignores_sigterm_is_killed_after_the_grace() {
    under(ALL, |setup| {
        for (steps, died_of) in [
            ("ignore TERM say ready hang", Signal::KILL),
            ("fork [ ignore TERM say ready hang ] hang", Signal::TERM),
        ] {
            let (tether, start) = (Tether::new(), Instant::now());
            let policy = patient().grace(SECOND);
            let mut child = Supervised::start(setup, &format!("{tether} {steps}"), policy);
            let outcome = child.stop_when_ready();
            tether.assert_free();
            assert!(start.elapsed() >= SECOND);
            assert_eq!(child.steps, [Step::Terminate, Step::Kill]);
            assert_eq!(outcome.exit(), Some(Exit::Signal(died_of.number())));
            assert_eq!((outcome.cause(), outcome.survivors()), (Cause::Cancelled, &[][..]));
            assert_eq!(outcome.containment(), Some(setup.containment()));
        }
    });
}

#[test]
fn a_grandchild_gets_its_grace_after_the_child_has_died() {
    under(ALL, |setup| {
        let steps = "fork [ block TERM say ready await TERM sleep 0.3 say tidied ] hang";
        let mut child = Supervised::start(setup, steps, patient());
        child.stop_when_ready();
        assert_eq!(child.output, "tidied\n");
        assert_eq!(child.steps, [Step::Terminate]);
    });
}

#[test]
fn a_stopped_child_runs_its_handler() {
    under(ALL, |setup| {
        let steps = "block TERM raise STOP await TERM say handled exit 3";
        let mut child = Supervised::start(setup, steps, patient());
        let pid = child.peer.pid().unwrap();
        eventually("it has stopped", || stat(pid).unwrap().state == b'T');
        child.peer.stop();
        assert_eq!(child.outcome().exit(), Some(Exit::Code(3)));
        assert_eq!(child.output, "handled\n");
    });
}

#[test]
fn a_signal_to_the_group_reaches_each_member_and_starts_no_ladder() {
    under(ALL, |setup| {
        let script = "block USR1 fork [ say ready await USR1 say member ] await USR1 wait exit 5";
        let mut child = Supervised::start(setup, script, patient());
        assert_eq!(child.line(), "ready");
        child.peer.signal_group(unwedge_tokio::Signal::USR1);
        let outcome = child.outcome();
        assert_eq!((outcome.exit().unwrap().code(), outcome.last_step()), (Some(5), None));
        assert_eq!(child.output, "member\n");
    });
}
