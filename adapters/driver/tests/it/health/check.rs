use std::time::Duration;

use serde_json::{Value, json};
use unwedge_core::Time;
use unwedge_driver::health::{CheckError, check};

/// Judges a good record written at 100 s, with `changes` made to it.
fn judged(now_ms: u64, changes: Value) -> String {
    let mut record = json!({
        "version": 1, "ts": "2026-01-01T00:00:00.000Z", "run_id": "r", "mode": "service",
        "supervisor_tick_age_ms": 3, "alive": true, "ready": true, "draining": false,
        "monotonic_ms": 100_000, "boot_id": "this", "window_ms": 5000,
    });
    for (key, value) in changes.as_object().unwrap() {
        record[key] = value.clone();
    }
    let now = Time::ZERO + Duration::from_millis(now_ms);
    unwedge_driver::internal::judge_health_file(record.to_string().as_bytes(), now, Some("this"))
        .and_then(|record| record.require_ready())
        .map_or_else(|error| error.to_string(), |()| "ready".into())
}

#[test]
fn staleness_follows_the_monotonic_stamp_alone() {
    for ts in ["1970-01-01T00:00:00Z", "2999-01-01T00:00:00Z"] {
        assert_eq!(judged(104_999, json!({ "ts": ts })), "ready");
        assert_eq!(
            judged(105_000, json!({ "ts": ts })),
            "stale: it was written 5.0s ago, and its window is 5s"
        );
    }
}

#[test]
fn each_fault_is_named() {
    for (changes, start) in [
        (json!({"a_later_key": [1]}), "ready"),
        (json!({"boot_id": "other"}), "stale: it was written during"),
        (json!({"monotonic_ms": u64::MAX}), "stale: its stamp is ahead"),
        (json!({"alive": false}), "not alive"),
        (json!({"ready": false}), "not ready"),
        (json!({"draining": true}), "not ready: it is draining"),
        (json!({"version": 2}), "malformed: its version is 2"),
        (json!({"alive": "yes"}), "malformed"),
        (json!({"window_ms": 0}), "malformed"),
        (json!({"window_ms": u64::MAX}), "malformed"),
    ] {
        let found = judged(100_001, changes);
        assert!(found.starts_with(start), "{found}");
    }
}

#[test]
fn what_is_not_a_health_file_fails_promptly() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("health.json");
    assert!(matches!(check(&path), Err(CheckError::Missing)));
    assert!(matches!(check(&folder), Err(CheckError::Unreadable(_))));
    for content in [vec![], b"{\"version\":1,".to_vec(), vec![b' '; 2 << 20]] {
        std::fs::write(&path, content).unwrap();
        assert!(matches!(check(&path), Err(CheckError::Malformed(_))));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_does_not_hang_the_check() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    assert!(matches!(check(&path), Err(CheckError::Malformed(_))));
}
