//! The body of a response, under watch.

use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_core::{FusedStream, Stream};
use unwedge_core::stream::StreamEnding;

use super::StreamError;
use super::session::Session;

/// The watch of a response whose headers have come, from [`Watch::headers`](super::Watch::headers).
///
/// The time until you first read the body is not held against the provider, though the deadline
/// runs. To drop this ends the watch, and does nothing to the response.
#[must_use = "the body is not watched until it is given to `body`"]
pub struct BodyWatch(pub(super) Box<Session>);

impl BodyWatch {
    /// Watches the response's body.
    pub fn body<S, E>(self, body: S) -> Watched<S>
    where
        S: Stream<Item = Result<Bytes, E>>,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        Watched { body: Some(Box::pin(body)), session: Some(self.0) }
    }
}

impl fmt::Debug for BodyWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyWatch").finish_non_exhaustive()
    }
}

/// A response body that yields its bytes unchanged, and ends cleanly only if the answer is whole.
///
/// Any other ending is one [`StreamError`], after the last bytes. The connection is dropped as
/// soon as the stream ends, and when this is.
///
/// Time counts against the provider only while you wait for the next piece. The deadline always
/// runs, and takes effect when you next ask.
#[must_use = "a stream is watched only while it is read"]
pub struct Watched<S> {
    body: Option<Pin<Box<S>>>,
    /// `None` once the ending has been yielded.
    session: Option<Box<Session>>,
}

impl<S, E> Watched<S>
where
    S: Stream<Item = Result<Bytes, E>>,
    E: Into<Box<dyn Error + Send + Sync>>,
{
    /// The next piece of the body, or `None` once the answer is whole. This is cancel-safe.
    ///
    /// # Errors
    /// Once, if the stream failed, stalled or was truncated.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, StreamError> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await.transpose()
    }
}

impl<S, E> Stream for Watched<S>
where
    S: Stream<Item = Result<Bytes, E>>,
    E: Into<Box<dyn Error + Send + Sync>>,
{
    type Item = Result<Bytes, StreamError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while let (Some(body), Some(session)) = (&mut this.body, &mut this.session) {
            session.take_back();
            let mut piece = None;
            match body.as_mut().poll_next(cx) {
                Poll::Ready(Some(Ok(bytes))) => session.handle_body(piece.insert(bytes)),
                Poll::Ready(Some(Err(error))) => session.break_off(error.into()),
                Poll::Ready(None) => session.handle_close(),
                Poll::Pending => {}
            }
            session.advance(cx);
            if session.is_closed() {
                this.body = None;
            }
            if let Some(bytes) = piece {
                session.hand_over();
                return Poll::Ready(Some(Ok(bytes)));
            }
            if this.body.is_some() {
                ready!(session.poll_timer(cx));
            }
        }
        let error = this.session.take().map(StreamError::new);
        Poll::Ready(error.filter(|error| error.ending() != StreamEnding::Completed).map(Err))
    }
}

impl<S, E> FusedStream for Watched<S>
where
    S: Stream<Item = Result<Bytes, E>>,
    E: Into<Box<dyn Error + Send + Sync>>,
{
    fn is_terminated(&self) -> bool {
        self.session.is_none()
    }
}

impl<S> fmt::Debug for Watched<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watched").field("open", &self.body.is_some()).finish_non_exhaustive()
    }
}
