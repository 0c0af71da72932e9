//! Files and folders whose changes are progress.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use unwedge_core::Time;

use crate::sys::Standard;

const MOST_OFTEN: Duration = Duration::from_millis(10);
const LEAST_OFTEN: Duration = Duration::from_secs(1);
/// How many entries are read below one folder, nearest first. That takes some 20 ms.
const MOST_ENTRIES: usize = 10_000;
/// Each entry that is read puts the next check off by this much, which is 500 times its cost.
const PRICE: Duration = Duration::from_millis(1);

/// They are polled, because change notification misses network mounts and files that are replaced.
#[derive(Debug)]
pub(crate) struct ProgressFile {
    paths: Vec<PathBuf>,
    /// A digest of names, sizes and times. It is only compared, so the wall clock decides nothing.
    seen: u64,
    log: Option<Log>,
    period: Duration,
    /// However large a folder, it is checked this often.
    longest_period: Duration,
    pub next_check: Time,
}

/// The file that is our own stderr, where our messages must not pass for the child's progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Log {
    modified: Option<SystemTime>,
    length: u64,
    own_bytes: u64,
}

impl Log {
    fn was_changed_by_others_since(self, old: Self) -> bool {
        match self.own_bytes - old.own_bytes {
            0 => self != old,
            own => !(old.length..=old.length + own).contains(&self.length),
        }
    }
}

impl ProgressFile {
    pub fn new(paths: Vec<PathBuf>, progress_timeout: Option<Duration>) -> Self {
        let longest_period = progress_timeout.map_or(LEAST_OFTEN, |it| it / 8).max(MOST_OFTEN);
        let (period, (seen, _, log)) = (longest_period.min(LEAST_OFTEN), digest(&paths));
        Self { paths, seen, log, period, longest_period, next_check: Time::ZERO }
    }

    /// Whether anything has appeared, changed or gone since the last check.
    pub fn check(&mut self, now: Time) -> bool {
        let (digest, entries, log) = digest(&self.paths);
        self.next_check = now + (PRICE * entries).clamp(self.period, self.longest_period);
        let logs = log.zip(std::mem::replace(&mut self.log, log));
        std::mem::replace(&mut self.seen, digest) != digest
            || logs.is_some_and(|(new, old)| new.was_changed_by_others_since(old))
    }
}

/// The digest, how many entries went into it, and our log, of which only the name did.
fn digest(paths: &[PathBuf]) -> (u64, u32, Option<Log>) {
    let (mut digest, mut entries, mut log) = (0u64, 0u32, None);
    let is_log = Standard::Stderr.is_on_file();
    // A sum, because a folder need not list its entries in the same order twice.
    let mut add = |path: &Path, metadata: &Metadata| {
        let (mut hasher, modified, length) =
            (DefaultHasher::new(), metadata.modified().ok(), metadata.len());
        path.hash(&mut hasher);
        if is_log(metadata) {
            log = Some(Log { modified, length, own_bytes: Standard::Stderr.all_own_bytes() });
        } else {
            (modified, length).hash(&mut hasher);
        }
        (digest, entries) = (digest.wrapping_add(hasher.finish()), entries.saturating_add(1));
    };
    for path in paths {
        let Ok(metadata) = path.metadata() else { continue };
        add(path, &metadata);
        if metadata.is_dir() {
            walk(path, &mut add);
        }
    }
    (digest, entries, log)
}

/// Links below the folder are not followed, so it cannot lead into a loop or out of itself.
fn walk(root: &Path, mut each: impl FnMut(&Path, &Metadata)) {
    let (mut folders, mut left) =
        (std::collections::VecDeque::from([root.to_owned()]), MOST_ENTRIES);
    while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
        for entry in fs::read_dir(folder).into_iter().flatten().take(left).flatten() {
            left -= 1;
            let Ok(metadata) = entry.metadata() else { continue };
            let path = entry.path();
            each(&path, &metadata);
            if metadata.is_dir() {
                folders.push_back(path);
            }
        }
    }
}
