//! The names that reports use are frozen.

use std::fmt::Display;

use unwedge_core::{Cause, Ending, Health, Step};

fn names(values: &[impl Display]) -> String {
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn health_and_steps() {
    use {Health::*, Step::*};
    let health = [Starting, Healthy, Idle, Busy, Stuck, Dead, DeadlineExceeded];
    assert_eq!(names(&health), "starting healthy idle busy stuck dead deadline_exceeded");
    let steps = [Dump, Cancel, Terminate, Kill, GiveUp];
    assert_eq!(names(&steps), "dump cancel terminate kill give_up");
}

#[test]
fn causes() {
    use Cause::*;
    assert_eq!(names(&[Exited, Completed, Cancelled, Stuck]), "exited completed cancelled stuck");
    let rest = [Deadline, Dead, ProtocolError, ConsumerStalled];
    assert_eq!(names(&rest), "deadline dead protocol_error consumer_stalled");
}

#[test]
fn endings() {
    use Ending::*;
    let endings = [Completed, Failed, Cancelled, Truncated];
    assert_eq!(names(&endings), "completed failed cancelled truncated");
}
