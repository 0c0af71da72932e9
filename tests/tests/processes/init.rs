//! A stand-in for init, which may reap orphans late or, in a container, never.
//!
//! Without /proc a zombie cannot be told from a live member of its group, so the tests of the
//! portable path would otherwise depend on where they run.

use std::sync::Once;
use std::time::Duration;
use std::{fs, process, ptr, thread};

use unwedge_tests::stat;

/// From now on, this process takes in and reaps the orphans of its children's groups.
pub fn reap_orphans() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // SAFETY: the call takes no pointers.
        assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) }, 0);
        thread::spawn(|| {
            loop {
                reap();
                thread::sleep(Duration::from_millis(50));
            }
        });
    });
}

fn reap() {
    let us = stat(process::id()).unwrap();
    // Orphans go to the first thread.
    let children = fs::read_to_string(format!("/proc/self/task/{}/children", us.pid)).unwrap();
    for child in children.split_whitespace().filter_map(|pid| stat(pid.parse().ok()?)) {
        // What a test spawns is in our group or leads its own, and is the test's to reap.
        if !child.is_alive() && child.group != us.group && child.group != child.pid {
            // SAFETY: the call accepts a null status.
            unsafe { libc::waitpid(child.pid.cast_signed(), ptr::null_mut(), libc::WNOHANG) };
        }
    }
}
