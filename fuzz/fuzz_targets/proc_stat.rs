//! No line of /proc/PID/stat panics its parser, and no process name changes its other fields.

#![no_main]

use unwedge_driver::internal::{Stat, parse_stat};

const AFTER_NAME: &[u8] = b") S 70 77 5 0 -1 0 1 2 3 4 100 100 300 0 20 0 3 0 999 0\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = parse_stat(bytes);

    let named = |name: &[u8]| parse_stat(&[b"77 (", name, AFTER_NAME].concat());
    let is_keeper = bytes == b"tree-keeper";
    assert_eq!(named(bytes), Some(Stat { is_keeper, ..named(b"plain").unwrap() }));
});
