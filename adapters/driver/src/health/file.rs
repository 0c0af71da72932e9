//! The thread that writes the health file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};
use std::{fmt, process};

use unwedge_core::Time;

use super::Monitor;
use super::record::{Record, VERSION};
use crate::{lock, now, sys};

/// How long a drop waits for the last write. A hung disk must not keep the process from ending.
const LAST_WRITE_WAIT: Duration = Duration::from_secs(1);

/// A file that says how the process stands, for [`check`](super::check) to read.
///
/// It is replaced atomically once a second, and at once when the process starts or stops serving.
/// A thread of its own does that, so it goes on to report a loop that is wedged. A failed write is
/// logged and retried. Dropping this leaves a last record, which is neither alive nor ready.
#[derive(Debug)]
#[must_use = "the file is kept up to date only until this is dropped"]
pub struct HealthFile {
    stop: Option<Sender<()>>,
    stopped: Mutex<Receiver<()>>,
    thread: Thread,
}

/// The settings of a [`HealthFile`].
#[must_use]
pub struct HealthFileBuilder {
    path: PathBuf,
    monitor: Monitor,
    run_id: String,
    mode: String,
    dependencies_ready: Box<dyn FnMut() -> bool + Send>,
    on_error: Box<dyn FnMut(&io::Error) + Send>,
}

impl HealthFile {
    /// Prepares to report `monitor` at `path`.
    pub fn builder(path: impl Into<PathBuf>, monitor: &Monitor) -> HealthFileBuilder {
        HealthFileBuilder {
            path: path.into(),
            monitor: monitor.clone(),
            run_id: format!("{:016x}", RandomState::new().hash_one(process::id())),
            mode: "service".into(),
            dependencies_ready: Box::new(|| true),
            on_error: Box::new(|error| tracing::warn!("{error}")),
        }
    }
}

impl Drop for HealthFile {
    fn drop(&mut self) {
        self.stop = None;
        self.thread.unpark();
        let _ = lock(&self.stopped).recv_timeout(LAST_WRITE_WAIT);
    }
}

impl HealthFileBuilder {
    /// Sets `run_id`, which tells this run from the last. The default is random.
    pub fn run_id(mut self, run_id: impl Into<String>) -> Self {
        self.run_id = run_id.into();
        self
    }

    /// Sets `mode`, a label for what the process is doing. The default is `service`.
    pub fn mode(mut self, mode: impl Into<String>) -> Self {
        self.mode = mode.into();
        self
    }

    /// Makes `ready` depend on `condition` too. It is asked before each write until the process
    /// drains, and must not block.
    pub fn ready_when(mut self, condition: impl FnMut() -> bool + Send + 'static) -> Self {
        self.dependencies_ready = Box::new(condition);
        self
    }

    /// Reports failed writes to `report` and not to `tracing`. A failure that repeats is
    /// reported once.
    pub fn on_error(mut self, report: impl FnMut(&io::Error) + Send + 'static) -> Self {
        self.on_error = Box::new(report);
        self
    }

    /// Starts the thread. A path that names a folder, a device or a link is refused; one that
    /// merely cannot be written yet is not.
    pub fn start(mut self) -> io::Result<HealthFile> {
        // The process may change its working directory later.
        self.path = std::path::absolute(&self.path)
            .and_then(|path| replaceable(&path).map(|()| path))
            .map_err(|error| self.explain(&error))?;
        let (stop, stopping) = mpsc::channel();
        let (running, stopped) = mpsc::channel();
        let writer = thread::Builder::new().name("unwedge-health".into()).spawn(move || {
            self.monitor.clone().watching(|| self.run(&stopping));
            drop::<Sender<()>>(running);
        })?;
        Ok(HealthFile {
            stop: Some(stop),
            stopped: Mutex::new(stopped),
            thread: writer.thread().clone(),
        })
    }

    fn run(&mut self, stopping: &Receiver<()>) {
        let boot_id = sys::boot_id();
        let mut failure = None;
        loop {
            let ended = stopping.try_recv() == Err(TryRecvError::Disconnected);
            let record = self.record(boot_id.clone(), ended);
            let error = replace(&self.path, &record).err();
            if let Some(error) = error.as_ref().filter(|e| failure != Some(e.kind())) {
                let error = self.explain(error);
                (self.on_error)(&error);
            }
            failure = error.map(|error| error.kind());
            if ended {
                return;
            }
            thread::park_timeout(self.monitor.liveness().interval());
        }
    }

    fn record(&mut self, boot_id: Option<String>, ended: bool) -> Record {
        // No dependency can change the answer of a process that is leaving, and may be leaving too.
        let leaving = ended || self.monitor.status().standing().is_draining();
        let dependencies_ready = leaving || (self.dependencies_ready)();
        let now = now();
        let status = self.monitor.status_at(now);
        let standing = status.standing();
        let reason = (ended.then_some("ended"))
            .or(standing.unready_reason())
            .or((!dependencies_ready).then_some("degraded"));
        let ages = status.loops().iter();
        let ages = ages.map(|each| (each.name().to_owned(), millis(each.age())));
        let loops: BTreeMap<_, _> = ages.collect();
        Record {
            version: VERSION,
            ts: sys::timestamp(SystemTime::now()),
            run_id: self.run_id.clone(),
            mode: self.mode.clone(),
            supervisor_tick_age_ms: loops.get(Monitor::SUPERVISOR).copied(),
            alive: standing.is_alive() && !ended,
            ready: reason.is_none(),
            draining: standing.is_draining(),
            monotonic_ms: millis(now.since(Time::ZERO)),
            boot_id,
            window_ms: millis(self.monitor.liveness().window()).max(1),
            reason: reason.map(Into::into),
            loops,
        }
    }

    fn explain(&self, error: &io::Error) -> io::Error {
        let path = self.path.display();
        let message = format!("cannot write the health file {path}: {error}");
        io::Error::new(error.kind(), message)
    }
}

impl fmt::Debug for HealthFileBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HealthFileBuilder").field("path", &self.path).finish_non_exhaustive()
    }
}

/// A rename would put our file in the place of a device or a link, and not write through it.
fn replaceable(path: &Path) -> io::Result<()> {
    let other = fs::symlink_metadata(path).is_ok_and(|found| !found.is_file());
    if other || path.file_name().is_none() {
        let kind = io::ErrorKind::InvalidInput;
        return Err(io::Error::new(kind, "it is not a regular file"));
    }
    Ok(())
}

// There is no fsync: after a crash the record is void anyway, and a busy disk would make it stale.
fn replace(path: &Path, record: &Record) -> io::Result<()> {
    replaceable(path)?;
    let mut line = serde_json::to_vec(record).map_err(io::Error::other)?;
    line.push(b'\n');
    let unique = RandomState::new().hash_one(process::id());
    let draft = path.with_file_name(format!(".unwedge-{unique:016x}.tmp"));
    let mut file = File::create_new(&draft)?;
    file.write_all(&line)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn millis(span: Duration) -> u64 {
    u64::try_from(span.as_millis()).unwrap_or(u64::MAX)
}
