//! No contents of the /proc files that describe a wait panic their parsers, and a line that a later
//! kernel adds changes nothing that the known ones say.

#![no_main]

use unwedge_driver::internal::parse;

const LOCK: &[u8] = b"1: FLOCK  ADVISORY  WRITE 70 fe:00:12 0 EOF\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(call) = parse::system_call(bytes) {
        let args = call.args.map(|arg| format!("{arg:#x}")).join(" ");
        let line = format!("{} {args} {:#x} 0x0\n", call.number, call.stack);
        assert_eq!(parse::system_call(line.as_bytes()), Some(call));
    }

    let lines = bytes.split(|byte| *byte == b'\n').count();
    assert!(parse::fdinfo(bytes).watched.len() <= lines);
    assert_eq!(parse::io(&[b"rchar: 1\nwchar: 2\n", bytes].concat()), Some((1, 2)));
    let _ = parse::io(bytes);

    let mut locks = parse::locks(LOCK);
    locks.extend(parse::locks(bytes));
    assert_eq!(parse::locks(&[LOCK, bytes].concat()), locks);
});
