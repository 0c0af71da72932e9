//! A stream that did not complete.

use std::error::Error;
use std::future::poll_fn;
use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use unwedge_core::stream::{Conclusion, Diagnosis, StreamEnding};

use super::BoxError;
use super::session::Session;

/// A stream failed, stalled or was truncated. Its connection has been dropped.
///
/// If the request or its body broke off with an error, that is the [source](Error::source).
pub struct StreamError(Box<Inner>);

struct Inner {
    conclusion: Conclusion,
    source: Option<BoxError>,
    /// Never locked. The mutex only makes the error `Sync`, as boxed errors must be.
    session: Mutex<Box<Session>>,
}

impl StreamError {
    pub(super) fn new(mut session: Box<Session>) -> Self {
        let conclusion = session.conclusion.take().expect("a stream ends before it is closed");
        let source = session.source.take();
        Self(Box::new(Inner { conclusion, source, session: Mutex::new(session) }))
    }

    /// How it ended: failed, truncated or stalled.
    pub fn ending(&self) -> StreamEnding {
        self.0.conclusion.ending
    }

    /// The ending with its evidence, the provider's message, and whether content had arrived.
    pub fn conclusion(&self) -> &Conclusion {
        &self.0.conclusion
    }

    /// Waits for the probe that a stall set off, for at most what is left of its timeout.
    ///
    /// It is `None` at once if there was no stall or no probe. The error itself never waits for
    /// the probe, and to drop the error abandons it. This is cancel-safe.
    pub async fn diagnosis(&mut self) -> Option<Diagnosis> {
        let session = self.0.session.get_mut().unwrap_or_else(PoisonError::into_inner);
        poll_fn(|cx| session.poll_diagnosis(cx)).await
    }
}

impl fmt::Display for StreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.conclusion.fmt(f)
    }
}

impl fmt::Debug for StreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamError")
            .field("conclusion", &self.0.conclusion)
            .field("source", &self.0.source)
            .finish_non_exhaustive()
    }
}

impl Error for StreamError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<StreamError> for io::Error {
    fn from(error: StreamError) -> Self {
        let kind = match error.ending() {
            StreamEnding::Stalled => io::ErrorKind::TimedOut,
            StreamEnding::Truncated => io::ErrorKind::UnexpectedEof,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
