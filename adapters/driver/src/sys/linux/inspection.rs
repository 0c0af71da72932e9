//! What Linux shows of any process without privileges, as a [`Source`] for inspections.

use super::{descriptors, holders, parse, sock_diag, threads};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use unwedge_core::Time;

use crate::diagnosis::Runtime;
use crate::lock;
use crate::sys::linux::{procfs, scan};
use crate::sys::source::{
    Details, FileId, FileLock, Object, Source, TcpTable, ThreadState, UnixTable,
};
use crate::sys::{Fault, Stat, Usage, now};

/// Of all trees together, at most one diagnosis in this long holds the loop up to measure.
const PAUSE_RATION: Duration = Duration::from_secs(1);

/// /proc and sock_diag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linux {
    /// Our id, which is asked for once for each wait.
    pub supervisor: u32,
}

impl Source for Linux {
    fn now(&self) -> Time {
        now()
    }

    fn may_block(&self) -> bool {
        true
    }

    fn pause(&self, span: Duration) -> bool {
        static LAST: Mutex<Option<Time>> = Mutex::new(None);
        let mut last = lock(&LAST);
        let allowed = last.is_none_or(|last| now().since(last) >= PAUSE_RATION);
        if allowed {
            *last = Some(now());
            drop(last);
            std::thread::sleep(span);
        }
        allowed
    }

    fn supervisor(&self) -> u32 {
        self.supervisor
    }

    fn stat(&self, pid: u32) -> Result<Stat, Fault> {
        procfs::stat(pid)
    }

    fn children(&self, parent: &Stat) -> Result<Vec<u32>, Fault> {
        if procfs::lists_children() {
            procfs::children(parent)
        } else {
            Ok(scan::children(parent.pid))
        }
    }

    fn usage(&self, process: &Stat) -> Result<Usage, Fault> {
        procfs::usage(process)
    }

    fn run_time(&self, pid: u32) -> Option<Duration> {
        // A sandbox that counts in ticks misses a short run.
        procfs::cpu_clock(pid).filter(|time| time.subsec_nanos() % 1_000_000 != 0)
    }

    fn age(&self, process: &Stat) -> Option<Duration> {
        Some(now().since(Time::ZERO + procfs::ticks(process.born)?))
    }

    fn name(&self, process: &Stat) -> String {
        let name = procfs::read(&format!("/proc/{}/comm", process.pid)).unwrap_or_default();
        String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into_owned()
    }

    fn runtime(&self, process: &Stat) -> Runtime {
        descriptors::runtime(process.pid)
    }

    fn threads(&self, process: &Stat, detail: bool) -> Result<Vec<ThreadState>, Fault> {
        threads::read(process, detail)
    }

    fn io(&self, pid: u32, thread: Option<u32>) -> Option<(u64, u64)> {
        let path = match thread {
            Some(thread) => format!("/proc/{pid}/task/{thread}/io"),
            None => format!("/proc/{pid}/io"),
        };
        parse::io(&procfs::read(&path).ok()?)
    }

    fn descriptors(&self, pid: u32) -> Result<Vec<(u32, Object)>, Fault> {
        descriptors::objects(pid)
    }

    fn details(&self, pid: u32, fd: u32) -> Option<Details> {
        Some(parse::fdinfo(&procfs::read(&format!("/proc/{pid}/fdinfo/{fd}")).ok()?))
    }

    fn unread(&self, pid: u32, fd: u32) -> Option<u64> {
        descriptors::unread(pid, fd)
    }

    fn nearby_files(&self, processes: &[Stat]) -> Vec<(FileId, u64)> {
        descriptors::nearby_files(processes)
    }

    fn holders(&self, object: &Object, fresh: bool) -> Vec<u32> {
        holders::of(object, fresh)
    }

    fn locks(&self) -> Vec<FileLock> {
        parse::locks(&procfs::read("/proc/locks").unwrap_or_default())
    }

    fn tcp(&self) -> Option<Arc<TcpTable>> {
        sock_diag::tcp()
    }

    fn unix(&self) -> Option<Arc<UnixTable>> {
        sock_diag::unix()
    }

    fn past_clients(&self, port: u16) -> Vec<u16> {
        sock_diag::past_clients(port)
    }

    fn shares_network(&self, pid: u32) -> bool {
        let namespace =
            |of: &dyn std::fmt::Display| std::fs::read_link(format!("/proc/{of}/ns/net")).ok();
        namespace(&pid).is_none_or(|its| Some(its) == namespace(&"thread-self"))
    }
}

/// The CPU time of this thread, by which shared scans are rationed whatever the load.
pub(super) fn own_cpu() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}
