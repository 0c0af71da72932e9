//! The three runtimes, each with one thread for its tasks, so that sides compare core for core.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_lite::{AsyncReadExt, FutureExt};
use unwedge_driver::runtime::Runtime;
use unwedge_driver::{Builder, Supervisor};

use crate::Result;

/// What a benchmark needs of a runtime, in that runtime's own idiom.
pub trait Host: 'static {
    const NAME: &str;
    type Binding: Runtime;
    type Socket: Send;

    /// Runs `task` to its end, on the thread that runs the other tasks.
    fn run<T: Send + 'static>(task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T>;

    fn binding() -> Self::Binding;

    fn sleep(span: Duration) -> impl Future<Output = ()> + Send;

    fn socket(stream: UnixStream) -> io::Result<Self::Socket>;

    /// One read, or `None` if `limit` passes first.
    fn read_within(
        limit: Duration,
        socket: &mut Self::Socket,
        buffer: &mut [u8],
    ) -> impl Future<Output = Option<io::Result<usize>>> + Send;

    fn spawn(task: impl Future<Output = ()> + Send + 'static);

    fn supervisor() -> io::Result<Supervisor<Self::Binding>> {
        Builder::new(Self::binding()).build()
    }
}

pub struct Tokio;

impl Tokio {
    pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()
    }
}

impl Host for Tokio {
    const NAME: &str = "tokio";
    type Binding = unwedge_tokio::Tokio;
    type Socket = tokio::net::UnixStream;

    fn run<T: Send + 'static>(task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let runtime = Self::runtime()?;
        runtime.block_on(runtime.spawn(task))?
    }

    fn binding() -> Self::Binding {
        Self::Binding::default()
    }

    async fn sleep(span: Duration) {
        tokio::time::sleep(span).await;
    }

    fn socket(stream: UnixStream) -> io::Result<Self::Socket> {
        stream.set_nonblocking(true)?;
        Self::Socket::from_std(stream)
    }

    async fn read_within(
        limit: Duration,
        socket: &mut Self::Socket,
        buffer: &mut [u8],
    ) -> Option<io::Result<usize>> {
        tokio::time::timeout(limit, tokio::io::AsyncReadExt::read(socket, buffer)).await.ok()
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(task);
    }
}

pub struct Smol;

static EXECUTOR: LazyLock<Arc<smol::Executor<'static>>> = LazyLock::new(Arc::default);

impl Host for Smol {
    const NAME: &str = "smol";
    type Binding = unwedge_smol::Smol;
    type Socket = smol::Async<UnixStream>;

    fn run<T: Send + 'static>(task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        smol::block_on(EXECUTOR.run(EXECUTOR.spawn(task)))
    }

    fn binding() -> Self::Binding {
        Self::Binding::from(&*EXECUTOR)
    }

    async fn sleep(span: Duration) {
        smol::Timer::after(span).await;
    }

    fn socket(stream: UnixStream) -> io::Result<Self::Socket> {
        smol::Async::new(stream)
    }

    async fn read_within(
        limit: Duration,
        socket: &mut Self::Socket,
        buffer: &mut [u8],
    ) -> Option<io::Result<usize>> {
        let expiry = async {
            Self::sleep(limit).await;
            None
        };
        async { Some(socket.read(buffer).await) }.or(expiry).await
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        EXECUTOR.spawn(task).detach();
    }
}

/// `main` limits it to one thread.
pub struct AsyncStd;

impl Host for AsyncStd {
    const NAME: &str = "async-std";
    type Binding = unwedge_async_std::AsyncStd;
    type Socket = async_std::os::unix::net::UnixStream;

    fn run<T: Send + 'static>(task: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        // Its own `block_on` would make this a second thread that runs tasks.
        futures_lite::future::block_on(async_std::task::spawn(task))
    }

    fn binding() -> Self::Binding {
        Self::Binding::default()
    }

    async fn sleep(span: Duration) {
        async_std::task::sleep(span).await;
    }

    fn socket(stream: UnixStream) -> io::Result<Self::Socket> {
        Ok(stream.into())
    }

    async fn read_within(
        limit: Duration,
        socket: &mut Self::Socket,
        buffer: &mut [u8],
    ) -> Option<io::Result<usize>> {
        async_std::future::timeout(limit, socket.read(buffer)).await.ok()
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        async_std::task::spawn(task);
    }
}
