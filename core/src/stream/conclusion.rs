//! How a stream ended.

use alloc::string::String;
use core::fmt;

use super::Judge;
use crate::{Cause, Ending, Exit, Limit, Outcome, Verdict};

/// The four ways in which a stream ends. It displays as its name in reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StreamEnding {
    /// The answer is whole.
    Completed,
    /// The provider reported an error.
    Failed,
    /// It was cut short: by the server, the network, the deadline or the caller.
    Truncated,
    /// It was stuck.
    Stalled,
}

impl StreamEnding {
    /// Its name in reports, such as `stalled`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Truncated => "truncated",
            Self::Stalled => "stalled",
        }
    }
}

/// How a stream ended, and how we know. It displays as a sentence for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conclusion {
    /// How it ended.
    pub ending: StreamEnding,
    /// Why the watch ended. This tells a deadline from a server that hung up.
    pub cause: Cause,
    /// Its health, the limit that lapsed and the evidence.
    pub verdict: Verdict,
    /// The provider's message, if it failed with one. The provider wrote it, so escape it.
    pub message: Option<String>,
    /// Whether any of the answer had been streamed, as a delta, before the ending.
    pub had_content: bool,
    /// The length in bytes of the passage that the model was repeating at the end, under
    /// [`Judge::detect_loops`].
    pub loop_length: Option<usize>,
}

impl Conclusion {
    /// Joins a stream's outcome with what its judge read.
    #[doc(hidden)]
    pub fn new(outcome: &Outcome, judge: &Judge) -> Self {
        // A child's stdout also closes when we kill it, and when its own connection breaks.
        let closed_cleanly = match outcome.cause {
            Cause::Exited => {
                outcome.exit.is_some_and(|exit| exit.success() || exit == Exit::Unknown)
            }
            cause => cause == Cause::Completed,
        };
        let ending = match outcome.ending.or(judge.ending()) {
            // The first cause wins over whatever arrives during the teardown.
            _ if outcome.cause == Cause::Stuck => StreamEnding::Stalled,
            Some(Ending::Completed) if closed_cleanly || !judge.inferred => StreamEnding::Completed,
            Some(Ending::Failed) => StreamEnding::Failed,
            _ => StreamEnding::Truncated,
        };
        Self {
            ending,
            cause: outcome.cause,
            verdict: outcome.verdict,
            message: judge.message().map(String::from),
            had_content: judge.had_content(),
            loop_length: judge.loop_length(),
        }
    }
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = if self.had_content { "in mid-answer" } else { "before any content" };
        let quiet = self.verdict.evidence.since_progress;
        match (self.ending, self.verdict.limit) {
            (StreamEnding::Completed, _) => f.write_str("the stream completed"),
            (StreamEnding::Failed, _) => {
                write!(f, "the stream failed {when}")?;
                self.message.iter().try_for_each(|message| write!(f, ": {message:?}"))
            }
            (StreamEnding::Truncated, Some(Limit::Deadline)) => {
                write!(f, "the stream was truncated {when} by its deadline")
            }
            (StreamEnding::Truncated, _) => write!(f, "the stream was truncated {when}"),
            (StreamEnding::Stalled, Some(Limit::StartupTimeout)) => {
                write!(f, "the stream stalled: no response for {quiet:.1?}")
            }
            (StreamEnding::Stalled, Some(Limit::BusyLimit)) => match self.loop_length {
                Some(length) => write!(
                    f,
                    "the stream stalled {when}: the model is in a loop, repeating one \
                     {length}-byte passage, with nothing new for {quiet:.1?}"
                ),
                None => write!(f, "the stream stalled {when}: only keep-alives for {quiet:.1?}"),
            },
            (StreamEnding::Stalled, _) => {
                write!(f, "the stream stalled {when}: no progress for {quiet:.1?}")
            }
        }
    }
}
