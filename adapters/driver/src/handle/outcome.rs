//! How a peer ended.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use unwedge_core::restart::AttemptEnd;
use unwedge_core::stream::Conclusion;
use unwedge_core::wire::WireError;
use unwedge_core::{Cause, Ending, Exit, Step, Verdict};

use crate::{Captured, Containment, Snapshot};

/// How a peer ended. Each peer has exactly one, and clones share it.
///
/// It displays as one line for a log, whose words may change. That has none of the peer's output.
#[derive(Clone, Debug)]
pub struct Outcome(Arc<(unwedge_core::Outcome, Findings)>);

/// What the loop knows of an ending that the core does not.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub result: Option<Bytes>,
    pub stream: Option<Conclusion>,
    pub containment: Option<Containment>,
    pub leftovers: Vec<u32>,
    pub left_background_jobs: bool,
    pub survivors: Vec<u32>,
    pub snapshot: Option<Snapshot>,
    pub stdout: Captured,
    pub stderr: Captured,
    pub wire_error: Option<WireError>,
    pub output_error: Option<io::Error>,
    pub events_dropped: bool,
    pub stdin_lost: u64,
    pub duration: Duration,
}

impl Outcome {
    pub(crate) fn new(decided: unwedge_core::Outcome, findings: Findings) -> Self {
        Self(Arc::new((decided, findings)))
    }

    pub(crate) fn left_background_jobs(&self) -> bool {
        self.0.1.left_background_jobs
    }

    /// Whether the peer did its work: it exited with status 0 or gave a completed result, and
    /// nothing that it said or that we decided contradicts that.
    pub fn success(&self) -> bool {
        let completed = self.ending().is_none_or(|ending| ending == Ending::Completed);
        match self.cause() {
            Cause::Exited => completed && self.exit().is_some_and(Exit::success),
            Cause::Completed => completed,
            _ => false,
        }
    }

    /// Why it ended.
    pub fn cause(&self) -> Cause {
        self.0.0.cause
    }

    /// Its health, the limit that lapsed and the evidence, when the cause was settled.
    pub fn verdict(&self) -> Verdict {
        self.0.0.verdict
    }

    /// The time from its start until nothing was left of it, the ladder included.
    pub fn duration(&self) -> Duration {
        self.0.1.duration
    }

    /// How its process ended, if it had one and it did.
    pub fn exit(&self) -> Option<Exit> {
        self.0.0.exit
    }

    /// The last step of the ladder that was taken, if any was.
    pub fn last_step(&self) -> Option<Step> {
        self.0.0.last_step
    }

    /// How its work ended, if it gave a result or its stream ended.
    pub fn ending(&self) -> Option<Ending> {
        self.0.0.ending
    }

    /// The payload of its result, if it gave one.
    pub fn result(&self) -> Option<&Bytes> {
        self.0.1.result.as_ref()
    }

    /// How its stream ended, under [`Command::dialect`](crate::Command::dialect).
    pub fn stream(&self) -> Option<&Conclusion> {
        self.0.1.stream.as_ref()
    }

    /// For a child, how much of its tree could be seen and removed.
    pub fn containment(&self) -> Option<Containment> {
        self.0.1.containment
    }

    /// The processes of its tree that were still there when the child exited.
    pub fn leftovers(&self) -> &[u32] {
        &self.0.1.leftovers
    }

    /// The processes that outlived the ladder.
    pub fn survivors(&self) -> &[u32] {
        &self.0.1.survivors
    }

    /// What its tree was doing when it was last found Stuck or past its deadline.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.0.1.snapshot.as_ref()
    }

    /// Its stdout, if that was [captured](crate::Output::capture). Otherwise empty.
    pub fn stdout(&self) -> &Captured {
        &self.0.1.stdout
    }

    /// Its stderr, if that was [captured](crate::Output::capture). Otherwise empty.
    pub fn stderr(&self) -> &Captured {
        &self.0.1.stderr
    }

    /// How it broke the protocol, or that its channel closed inside a frame.
    pub fn wire_error(&self) -> Option<&WireError> {
        self.0.1.wire_error.as_ref()
    }

    /// Why forwarding its output failed. The child's pipe was then closed, so that it learnt too;
    /// for a full disk, only once 16 MiB in a row had been lost.
    pub fn output_error(&self) -> Option<&io::Error> {
        self.0.1.output_error.as_ref()
    }

    /// Whether output or messages were given up because nobody was taking them.
    pub fn output_lost(&self) -> bool {
        self.0.0.output_lost || self.0.1.events_dropped
    }

    /// How many bytes that were accepted for its stdin were never written, because it ended or
    /// closed its stdin first. What it left unread in the pipe is not counted.
    pub fn stdin_lost(&self) -> u64 {
        self.0.1.stdin_lost
    }
}

impl From<&Outcome> for AttemptEnd {
    fn from(outcome: &Outcome) -> Self {
        Self::from(&outcome.0.0)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut decided, Findings { duration, stdin_lost, .. }) = (self.0.0, &self.0.1);
        // A conviction has a time of its own, which those of its evidence count back from.
        if !matches!(decided.cause, Cause::Stuck | Cause::Deadline) {
            decided.verdict.evidence.elapsed = *duration;
        }
        decided.fmt(f)?;
        if *stdin_lost > 0 {
            write!(f, "; {stdin_lost} bytes of its input were not written")?;
        }
        Ok(())
    }
}
