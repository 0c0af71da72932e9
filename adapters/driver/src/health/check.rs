//! Reading a health file from another process.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use unwedge_core::Time;
use unwedge_core::health::Liveness;

use super::record::{Record, VERSION, Versioned};
use crate::{now, sys};

/// Room for some ten thousand loops. A longer file is something else, and is not read.
const MAX_LENGTH: u64 = 1 << 20;

/// A current record of a process that is alive.
#[derive(Clone, Debug)]
pub struct HealthRecord(Record);

/// Why a health file does not vouch for its process.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// There is no such file.
    #[error("missing: there is no such file")]
    Missing,
    /// It cannot be read.
    #[error("unreadable: {0}")]
    Unreadable(io::Error),
    /// It is not a health file of a known version.
    #[error("malformed: {0}")]
    Malformed(String),
    /// Its writer has stopped, or is on another clock.
    #[error("stale: {0}")]
    Stale(String),
    /// It says that a loop is wedged, or that the process has ended.
    #[error("not alive: {0}")]
    NotAlive(String),
    /// It says that the process takes no work.
    #[error("not ready: {0}")]
    NotReady(String),
}

/// The exec probe: succeeds if the file at `path` is current and says that its process is alive.
///
/// Age is measured on the monotonic clock, so the writer must run on the same machine. Neither
/// the wall clock nor the file's modification time is consulted.
pub fn check(path: impl AsRef<Path>) -> Result<HealthRecord, CheckError> {
    let mut bytes = Vec::new();
    sys::open_without_blocking(path.as_ref())
        .and_then(|file| file.take(MAX_LENGTH + 1).read_to_end(&mut bytes))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => CheckError::Missing,
            _ => CheckError::Unreadable(error),
        })?;
    HealthRecord::judge(&bytes, now(), sys::boot_id().as_deref())
}

impl HealthRecord {
    /// Succeeds if the process is also ready.
    pub fn require_ready(&self) -> Result<(), CheckError> {
        let reason = match self.0.reason.as_deref() {
            _ if self.0.draining => "it is draining",
            _ if self.0.ready => return Ok(()),
            Some("not_serving") => "it is starting or stopping its work",
            Some("degraded") => "a required dependency is unreachable",
            _ => "the file says so",
        };
        Err(CheckError::NotReady(reason.into()))
    }

    /// What tells this run of the process from others.
    pub fn run_id(&self) -> &str {
        &self.0.run_id
    }

    /// The process's label for what it is doing.
    pub fn mode(&self) -> &str {
        &self.0.mode
    }

    /// [`check`] without the I/O, for tests and the fuzzer.
    pub(crate) fn judge(
        bytes: &[u8],
        now: Time,
        boot_id: Option<&str>,
    ) -> Result<Self, CheckError> {
        let record = parse(bytes).map_err(CheckError::Malformed)?;
        let liveness = Liveness::new(Duration::from_millis(record.window_ms))
            .map_err(|error| CheckError::Malformed(error.to_string()))?;

        // One side may be unable to read the boot id, as in a container without /proc.
        if (record.boot_id.as_deref().zip(boot_id)).is_some_and(|(theirs, ours)| theirs != ours) {
            let why = "it was written during another boot, or on another machine";
            return Err(CheckError::Stale(why.into()));
        }
        let stamp = Time::ZERO + Duration::from_millis(record.monotonic_ms);
        if !liveness.is_current(now, stamp) {
            let (age, window) = (now.since(stamp), liveness.window());
            return Err(CheckError::Stale(if stamp > now {
                "its stamp is ahead of this machine's clock".into()
            } else {
                format!("it was written {age:.1?} ago, and its window is {window:?}")
            }));
        }
        if !record.alive {
            return Err(CheckError::NotAlive(why_not_alive(&record)));
        }
        Ok(Self(record))
    }
}

fn parse(bytes: &[u8]) -> Result<Record, String> {
    if bytes.len() as u64 > MAX_LENGTH {
        return Err(format!("it is longer than {MAX_LENGTH} bytes"));
    }
    let Versioned { version } = serde_json::from_slice(bytes).map_err(|e| e.to_string())?;
    if version != VERSION {
        return Err(format!("its version is {version}, not {VERSION}"));
    }
    serde_json::from_slice(bytes).map_err(|error| error.to_string())
}

fn why_not_alive(record: &Record) -> String {
    match record.loops.iter().max_by_key(|(_, age)| **age) {
        _ if record.reason.as_deref() == Some("ended") => "the process has ended".into(),
        Some((name, &age)) if age >= record.window_ms => {
            let age = Duration::from_millis(age);
            format!("the loop {name:?} has not turned for {age:.1?}")
        }
        _ => "the file says so".into(),
    }
}
