//! Watching a process tree that is not ours for a moment. Nothing here signals.

use std::io;
use std::time::Duration;

use super::host::Host;
use super::kernel::{Fault, Kernel, Stat};
use super::meter::Meter;
use super::trace::Trace;
use crate::Snapshot;
use crate::inspect::Examiner;
use crate::inspect::source::Source;

/// Nothing else waits for us, but a person does.
const PATIENCE: Duration = Duration::from_secs(5);

/// What can read any process on this system, if anything can.
pub(super) fn source() -> Option<Box<dyn Source>> {
    #[cfg(target_os = "linux")]
    if super::procfs::is_ours() {
        return Some(Box::new(super::linux::Linux));
    }
    None
}

/// The live process with this id.
///
/// # Errors
/// If there is none, or processes cannot be inspected here. The error says which.
pub fn find_process(pid: u32) -> io::Result<Stat> {
    let unable = || {
        io::Error::new(
            io::ErrorKind::Unsupported,
            "processes cannot be inspected here; that takes Linux and its /proc",
        )
    };
    let missing = |what| io::Error::new(io::ErrorKind::NotFound, format!("process {pid} {what}"));
    match source().ok_or_else(unable)?.stat(pid) {
        Ok(process) if process.is_alive() => Ok(process),
        Ok(_) => Err(missing("has exited")),
        Err(Fault::Gone) => Err(missing("does not exist, or is hidden from this user")),
        Err(Fault::Denied) => Err(missing("is hidden from this user")),
        Err(Fault::Failed) => Err(io::Error::other(format!("process {pid} could not be read"))),
    }
}

/// Watches a process and its descendants for `span`, and says what they are doing.
///
/// # Errors
/// As [`find_process`], before or after the wait.
pub fn observe(pid: u32, span: Duration) -> io::Result<Snapshot> {
    let (host, root) = (Host { portable: false }, find_process(pid)?);
    let source = source().ok_or(io::ErrorKind::Unsupported)?;
    let mut examiner = Examiner::new(source, Vec::new()).with_patience(PATIENCE);
    let (mut trace, mut meter, began) = (Trace::default(), Meter::default(), host.now());
    trace.enlist(&host, &[pid], |process| process.is(&root), || true);
    // We are often a descendant of what we are asked about.
    let others = |trace: &Trace| {
        trace.alive().copied().filter(|it| it.pid != std::process::id()).collect::<Vec<_>>()
    };
    for pause in [Duration::ZERO, span] {
        host.sleep(pause);
        trace.refresh(&host);
        trace.descend(&host, None);
        if let Some(sample) = meter.read(host.now(), &others(&trace), None, |it| host.usage(it)) {
            examiner.note_sample(host.now(), sample);
        }
        examiner.inspect(host.now(), others(&trace));
    }
    if !trace.alive().any(|process| process.is(&root)) {
        let message = format!("process {pid} exited while it was being watched");
        return Err(io::Error::new(io::ErrorKind::NotFound, message));
    }
    let diagnosis = examiner.diagnose(began, host.now(), others(&trace));
    let mut tree = trace.describe(&host);
    tree.retain(|member| member.pid() != std::process::id());
    Ok(Snapshot::new(tree, Vec::new(), diagnosis))
}
