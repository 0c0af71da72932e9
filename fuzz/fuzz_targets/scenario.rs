//! Any bytes spell a scenario for the simulator, and unwedge keeps its promises in it.

#![no_main]

use unwedge_sim::explore::Run;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let run = Run::of_bytes(bytes);
    if let Some(violation) = &run.violation {
        panic!("{}\n{violation}", run.trace());
    }
});
