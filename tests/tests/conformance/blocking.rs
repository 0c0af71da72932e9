//! Supervision with no runtime.

use std::net::TcpStream;
use std::thread;

use unwedge_driver::blocking::{self, block_on};
use unwedge_tests::{fixture, steps};

use crate::harness::*;

#[test]
fn run_gives_the_outcome_and_both_streams() {
    let command = Command::new(fixture()).args(steps("cat complain oops exit 3"));
    let outcome = blocking::run(command.stdin(Stdin::bytes(noise(1 << 20)))).unwrap();
    assert!(outcome.stdout().bytes() == noise(1 << 20));
    assert_eq!((&*outcome.stderr().text(), outcome.exit()), ("oops\n", Some(Exit::Code(3))));
}

#[test]
fn run_removes_a_stuck_tree() {
    let tether = Tether::new();
    let script = format!("{tether} fork [ hang ] say working hang");
    let outcome = blocking::run(command(&script, watchful())).unwrap();
    assert_eq!((outcome.cause(), &*outcome.stdout().text()), (Cause::Stuck, "working\n"));
    tether.assert_free();
}

#[test]
fn run_is_not_held_up_by_events_that_nobody_can_take() {
    let outcome = blocking::run(command("flood 4 0", patient()).stdout(Output::stream())).unwrap();
    assert!(outcome.success() && outcome.output_lost());
}

#[test]
fn threads_talk_over_a_socket_and_leave_nothing() {
    let path = concat!(module_path!(), "::threads_talk_over_a_socket_and_leave_nothing");
    apart(path, &["threads"], |_| block_on(without_leaks(talk())));
}

async fn talk() {
    let (listener, address) = listener();
    let working = thread::spawn(move || {
        let worker = blocking::Worker::connect(TcpStream::connect(address).unwrap()).unwrap();
        let job = worker.next_job().unwrap();
        thread::sleep(LIMIT * 2);
        worker.finish(Ending::Completed, job).unwrap();
    });
    let (supervisor, policy) = (blocking::Supervisor::new().unwrap(), watchful().build().unwrap());
    let peer = supervisor.attach(listener.accept().unwrap().0, &policy).unwrap();
    peer.assign("job").await.unwrap();
    assert_eq!(ended(&peer).await.result().unwrap(), "job");
    working.join().unwrap();
}
