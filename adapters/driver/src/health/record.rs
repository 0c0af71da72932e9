//! The health file's format. Readers tolerate new keys, so it grows by keys alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub version: u64,
    /// For people. Nothing is decided by it.
    pub ts: String,
    pub run_id: String,
    pub mode: String,
    pub supervisor_tick_age_ms: Option<u64>,
    pub alive: bool,
    pub ready: bool,
    pub draining: bool,
    pub monotonic_ms: u64,
    pub boot_id: Option<String>,
    pub window_ms: u64,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// The age of each heartbeat, in milliseconds.
    #[serde(default)]
    pub loops: BTreeMap<String, u64>,
}

/// What every version of the format has in common.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub version: u64,
}
