//! The program that is run when a child is stuck.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use unwedge_core::{Time, Verdict};

use crate::engine::inbox::Seat;
use crate::engine::source::Source;
use crate::os::{Launch, Process, Spec, Wiring};
use crate::{Error, Signal, Snapshot};

/// Dropping it kills whatever of it still runs.
pub(crate) struct Hook {
    launch: Option<Launch>,
    process: Option<Box<dyn Process>>,
    pub recheck: Option<Time>,
    now: Time,
}

impl Hook {
    pub fn new(launch: Launch) -> Self {
        Self { launch: Some(launch), process: None, recheck: None, now: Time::ZERO }
    }

    /// Puts the facts in its environment. They never go into its arguments, where a shell would
    /// run the child's text.
    pub fn brief(&mut self, pid: u32, verdict: Verdict, snapshot: &Snapshot) {
        let Some(launch) = &mut self.launch else { return };
        let pids: Vec<_> = snapshot.tree().iter().map(|member| member.pid().to_string()).collect();
        let output = snapshot.last_output().iter().copied().filter(|byte| *byte != 0).collect();
        let facts: [(&str, OsString); 6] = [
            ("PID", pid.to_string().into()),
            ("PIDS", pids.join(" ").into()),
            ("LIMIT", verdict.limit.map_or("", |limit| limit.as_str()).into()),
            ("SINCE_PROGRESS_MS", verdict.evidence.since_progress.as_millis().to_string().into()),
            ("SINCE_LIFE_MS", verdict.evidence.since_life.as_millis().to_string().into()),
            ("LAST_OUTPUT", OsString::from_vec(output)),
        ];
        launch.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"UNWEDGE_STUCK_"));
        launch.env.extend(
            facts.map(|(name, value)| (format!("UNWEDGE_STUCK_{name}").into(), Some(value))),
        );
    }

    pub fn start(&mut self, seat: &Seat, now: Time) -> Result<(), Error> {
        let Some(launch) = self.launch.take() else { return Ok(()) };
        // Its output goes to our stderr, so that it never mixes with the child's stdout.
        let stdio = [Wiring::Null, Wiring::OurStderr, Wiring::Inherit];
        let spawned =
            seat.shared.os.spawn(Spec { launch, stdio, control: false, notify: false })?;
        (self.now, self.recheck) = (now, Some(now));
        Ok(self.process.insert(spawned.process).attach(&seat.bell(Source::Helper))?)
    }

    pub fn has_finished(&mut self, now: Time) -> bool {
        let Some(process) = &mut self.process else { return false };
        let census = process.census(now);
        (self.now, self.recheck) = (now, census.recheck);
        census.exit.is_some()
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal_tree(self.now, Signal::KILL.number(), false);
            process.release();
        }
    }
}
