//! The ways to ask whether one dependency answers.

mod closure;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "tcp")]
mod tcp;

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use tokio::task::JoinSet;

/// A test of one dependency. Its `Debug` form and its errors never show a password.
#[derive(Clone)]
pub struct Probe {
    pub(crate) target: Option<Arc<dyn Target>>,
}

/// Why [`Probe::from_url`] refused a URL. It never repeats the URL, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UrlError {
    /// It does not start with a scheme.
    #[error("the URL has no scheme; use {SCHEMES}")]
    NoScheme,
    /// No probe has this scheme.
    #[error("unknown scheme `{0}`; use {SCHEMES}")]
    UnknownScheme(String),
    /// The probe needs this cargo feature, and was built without it.
    #[error("this build lacks the `{0}` feature")]
    MissingFeature(&'static str),
    /// What follows the scheme is wrong, in this way.
    #[error("{0}")]
    Malformed(String),
}

const SCHEMES: &str = "postgres://, redis://, rediss://, sqlite:, http://, https:// or tcp://";

/// A dependency that can be tested.
pub(crate) trait Target: Send + Sync {
    /// Tests it once, on the background thread. Whatever must go on after the verdict, such as
    /// the closing of a connection, is spawned in `tail`. The attempt lasts until that is empty.
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a>;
}

pub(crate) type Test<'a> = Pin<Box<dyn Future<Output = Result<(), Failure>> + Send + 'a>>;
pub(crate) type Failure = Box<dyn Error + Send + Sync>;

impl Probe {
    /// A probe of the server or file that `url` names. Nothing is resolved or opened yet.
    ///
    /// | URL | Feature | It is `ok` when |
    /// |---|---|---|
    /// | `postgres://USER:PASSWORD@HOST:PORT/DB` | `postgres` | `SELECT 1` succeeds |
    /// | `redis://USER:PASSWORD@HOST:PORT/DB`, `rediss://` | `redis` | `PING` gets `PONG` |
    /// | `sqlite:PATH` | `sqlite` | the file exists, and its schema can be read |
    /// | `http://HOST:PORT/PATH`, `https://` | `http` | `GET` gets status 200 |
    /// | `tcp://HOST:PORT` | `tcp` | a connection is accepted |
    pub fn from_url(url: &str) -> Result<Self, UrlError> {
        let (scheme, rest) = url.split_once(':').ok_or(UrlError::NoScheme)?;
        let scheme = scheme.to_ascii_lowercase();
        let is_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        if scheme.is_empty() || !scheme.chars().all(is_scheme) {
            return Err(UrlError::NoScheme);
        }

        macro_rules! behind {
            ($feature:literal, $parse:expr) => {{
                #[cfg(feature = $feature)]
                return $parse;
                #[cfg(not(feature = $feature))]
                return Err(UrlError::MissingFeature($feature));
            }};
        }
        match scheme.as_str() {
            "https" | "rediss" if !cfg!(feature = "tls") => Err(UrlError::MissingFeature("tls")),
            "http" | "https" => behind!("http", http::parse(url)),
            "postgres" | "postgresql" => behind!("postgres", postgres::parse(rest)),
            "redis" | "rediss" => behind!("redis", redis::parse(url, scheme == "rediss")),
            "sqlite" => behind!("sqlite", sqlite::parse(rest)),
            "tcp" => behind!("tcp", tcp::parse(url)),
            // Without the slashes, it is more likely a host or a user than a scheme.
            _ if rest.starts_with("//") => Err(UrlError::UnknownScheme(scheme)),
            _ => Err(UrlError::NoScheme),
        }
    }

    /// A probe that is `ok` when `test` returns `Ok`, as when it borrows a connection from the
    /// application's own pool. The error is logged as it is.
    ///
    /// `test` runs on a thread of its own, so one that blocks or panics fails alone. If a tokio
    /// runtime is current at this call, `test` runs in its context; the futures of smol and
    /// async-std need none. A future that overruns is dropped.
    pub fn from_fn<T, E: fmt::Display>(
        test: impl AsyncFn() -> Result<T, E> + Send + Sync + 'static,
    ) -> Self {
        Self::of(closure::Closure::new(async move || {
            test().await.map(drop).map_err(|error| error.to_string().into())
        }))
    }

    /// A probe of a dependency that this deployment does without. It is always `not_configured`.
    pub fn not_configured() -> Self {
        Self { target: None }
    }

    fn of(target: impl Target + 'static) -> Self {
        Self { target: Some(Arc::new(target)) }
    }
}

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe").finish_non_exhaustive()
    }
}

/// Runs `work` on a thread. It cannot be interrupted, so the attempt lasts until it returns.
async fn blocking(
    tail: &mut JoinSet<()>,
    work: impl FnOnce() -> Result<(), Failure> + Send + 'static,
) -> Result<(), Failure> {
    let (sender, result) = tokio::sync::oneshot::channel();
    tail.spawn_blocking(|| drop(sender.send(work())));
    tail.join_next().await;
    result.await.map_err(|_| "the probe panicked")?
}
