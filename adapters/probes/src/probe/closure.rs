//! A probe that the application wrote.

use std::sync::Arc;

use futures_lite::future::or;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::{Failure, Target, Test, blocking};

pub(super) struct Closure<F> {
    test: Arc<F>,
    /// The application's runtime, to which a pool's new connections and tasks should belong.
    runtime: Option<Handle>,
}

impl<F> Closure<F> {
    pub(super) fn new(test: F) -> Self {
        Self { test: Arc::new(test), runtime: Handle::try_current().ok() }
    }
}

impl<F: AsyncFn() -> Result<(), Failure> + Send + Sync + 'static> Target for Closure<F> {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        let test = self.test.clone();
        let runtime = self.runtime.clone().unwrap_or_else(Handle::current);
        let (wanted, abandoned) = oneshot::channel::<()>();
        let work = move || {
            runtime.block_on(or(test(), async {
                let _ = abandoned.await;
                Err("abandoned".into())
            }))
        };
        Box::pin(async move {
            let _dropped_with_this_future = wanted;
            blocking(tail, work).await
        })
    }
}
