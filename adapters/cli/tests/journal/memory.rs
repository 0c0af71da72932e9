//! Replay needs no more memory for a long journal than for a short one.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use unwedge_core::journal::{Mode, Options, Reader, Recorder};
use unwedge_core::{Input, PeerKind, Policy, Supervisor, Time};

use super::Folder;

const ROUNDS: usize = 1_500;

/// The most memory that the process has had, in KiB.
fn peak(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn ten_times_the_journal_takes_no_more_memory() {
    for arguments in ["replay /dev/stdin", "replay /dev/stdin --progress-timeout 1m"] {
        let folder = Folder::new();
        let mut command = folder.command(arguments);
        let mut replay = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut pipe = replay.stdin.take().unwrap();

        let empty = Reader::new(Mode::Delta).finish().unwrap();
        let mut recorder = Recorder::new(Options::new().max_bytes(u64::MAX), &empty).unwrap();
        let (mut core, mut now, policy) = (Supervisor::new(), Time::ZERO, Policy::default());
        let lasting = recorder.add(&mut core, now, &policy, PeerKind::command(), "").unwrap();
        // One peer changes its health for ever, while others come and go.
        let mut write = |rounds| {
            for _ in 0..rounds {
                now += Duration::from_millis(10);
                let brief = recorder.add(&mut core, now, &policy, PeerKind::stream(), "brief");
                recorder.handle(&mut core, now, lasting, Input::Idle);
                recorder.handle(&mut core, now, lasting, Input::Progress);
                recorder.handle(&mut core, now, brief.unwrap(), Input::Gone);
                while core.poll_command().is_some() {}
                pipe.write_all(recorder.poll_batch().unwrap().bytes()).unwrap();
            }
            peak(replay.id())
        };
        let (short, long) = (write(ROUNDS), write(9 * ROUNDS));
        drop(pipe);
        assert!(replay.wait().unwrap().success());
        // The journal has grown by some 3 MiB.
        assert!(long < short + 512, "{short} KiB became {long} KiB");
    }
}
