//! No health file panics its reader, and none passes unless it says, recently, that it is alive.

#![no_main]

use std::time::Duration;

use serde_json::Value;
use unwedge_core::Time;

const NOW_MS: u64 = 101_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let now = Time::ZERO + Duration::from_millis(NOW_MS);
    let record = match unwedge_driver::internal::judge_health_file(bytes, now, Some("boot")) {
        Ok(record) => record,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    // The reader skips unknown keys, whose values `Value` may be unable to hold.
    let Ok(Value::Object(json)) = serde_json::from_slice(bytes) else { return };
    let number = |key: &str| json[key].as_u64().unwrap();
    assert!(json["version"] == 1 && json["alive"] == true);
    assert!(NOW_MS.checked_sub(number("monotonic_ms")).unwrap() < number("window_ms"));
    assert!(json.get("boot_id").is_none_or(|id| id.is_null() || id == "boot"));
    let ready = json["ready"] == true && json["draining"] == false;
    assert_eq!(record.require_ready().is_ok(), ready);
});
