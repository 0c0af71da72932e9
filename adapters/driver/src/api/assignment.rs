//! A job on the worker's side.

use std::fmt;

use bytes::Bytes;
use unwedge_core::Ending;
use unwedge_core::wire::Frame;

use crate::{Error, Peer};

/// A job that a pool has sent to this worker. From [`Worker::take_job`](crate::Worker::take_job).
///
/// It is answered exactly once. Dropping it unanswered fails the job, unless the worker has been
/// cancelled, in which case the job's error is the worker's outcome. If a panic drops it, the
/// worker is also replaced.
#[must_use = "a job that is dropped has failed"]
pub struct Assignment {
    supervisor: Peer,
    number: u64,
    payload: Bytes,
    answered: bool,
}

impl Assignment {
    pub(super) fn new(supervisor: Peer, number: u64, payload: Bytes) -> Self {
        Self { supervisor, number, payload, answered: false }
    }

    /// The bytes that the pool's caller submitted.
    pub fn payload(&self) -> &Bytes {
        &self.payload
    }

    /// Gives the job's answer. This never waits, so a long answer may not all have been sent yet.
    /// Exit only when [`take_job`](crate::Worker::take_job) has returned `None`.
    ///
    /// # Errors
    /// If the channel has closed. Or if the answer is over the supervisor's limit, in which case
    /// the job fails with that reason, and the worker may carry on.
    pub fn answer(mut self, answer: impl Into<Bytes>) -> Result<(), Error> {
        self.settle(Ending::Completed, answer.into())
    }

    /// Fails the job with these words, which reach its caller. The worker carries on.
    ///
    /// # Errors
    /// As for [`answer`](Self::answer).
    pub fn fail(mut self, why: impl Into<Bytes>) -> Result<(), Error> {
        self.settle(Ending::Failed, why.into())
    }

    /// Makes this job the worker's last: once it is answered, the pool stops and replaces the
    /// worker. This is for one that has grown too large, or whose state is in doubt.
    pub fn make_last(&self) {
        let _ = self.send(&Frame::Capacity(0));
    }

    fn settle(&mut self, ending: Ending, payload: Bytes) -> Result<(), Error> {
        self.answered = true;
        self.send(&Frame::Answer(self.number, ending, payload)).inspect_err(|error| {
            let why = format!("its answer could not be sent: {error}");
            let _ = self.send(&Frame::Answer(self.number, Ending::Failed, why.into()));
        })
    }

    fn send(&self, frame: &Frame) -> Result<(), Error> {
        self.supervisor.mailbox().link().ok_or(Error::Closed)?.send(frame)
    }
}

impl Drop for Assignment {
    fn drop(&mut self) {
        if self.answered || self.supervisor.mailbox().state().cancelled {
            return;
        }
        let why = if std::thread::panicking() {
            self.make_last();
            "its worker panicked"
        } else {
            "its worker dropped it without an answer"
        };
        let _ = self.settle(Ending::Failed, why.into());
    }
}

impl fmt::Debug for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assignment").field("number", &self.number).finish_non_exhaustive()
    }
}
