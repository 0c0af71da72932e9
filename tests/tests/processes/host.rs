//! The program that embeds a supervisor is left as it was.

use std::process::Command;
use std::thread;

use unwedge_tokio::{Exit, Signal};

use crate::setup::{ALL, under};
use crate::supervised::{SECOND, Supervised, command, patient, supervisor};

#[test]
fn a_child_outlives_the_thread_that_spawned_it() {
    under(ALL, |setup| {
        let command = command(setup, "block USR1 say ready await USR1 exit 5", patient());
        let mut child = Supervised::spawned_by(|supervisor| {
            thread::scope(|scope| {
                scope.spawn(|| supervisor.spawn(command).unwrap()).join().unwrap()
            })
        });
        assert_eq!(child.line(), "ready");
        // Time for a signal that the thread's end set off to do its harm.
        thread::sleep(SECOND / 4);
        child.peer.signal(Signal::USR1);
        assert_eq!(child.outcome().exit(), Some(Exit::Code(5)));
    });
}

#[test]
fn no_exit_status_is_stolen_in_either_direction() {
    under(ALL, |setup| {
        let (supervisor, runtime) = supervisor();
        let mut hosts_own = Vec::new();
        for status in 0..75 {
            let exit = format!("exit {status}");
            hosts_own.push(Command::new("sh").args(["-c", &exit]).spawn().unwrap());
            let peer = supervisor.spawn(command(setup, &exit, patient())).unwrap();
            assert_eq!(runtime.block_on(peer.wait()).exit(), Some(Exit::Code(status)));
        }
        for (mut child, status) in hosts_own.into_iter().zip(0..) {
            assert_eq!(child.wait().unwrap().code(), Some(status));
        }
    });
}
