//! Who has a pipe, a socket or a file open. Nothing lists that, so every process is scanned, and
//! the scan is shared by all trees and rationed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;
use std::time::Duration;

use unwedge_core::Time;

use super::inspection::own_cpu;
use super::{descriptors, procfs};
use crate::lock;
use crate::sys::now;
use crate::sys::source::Object;

/// A scan is made again, even if all its answers still hold, after this many times its cost.
const ROUTINE: u32 = 5000;
/// A search that fails may have a new scan after this many times the cost of the last.
const ON_DEMAND: u32 = 20;

struct Scan {
    /// The hash of what a descriptor's link says, and a process that has one such, in order.
    entries: Vec<(u64, u32)>,
    made: Time,
    cost: Duration,
}

/// The answer may be out of date, or a collision, so the caller checks each process.
pub(super) fn of(object: &Object, fresh: bool) -> Vec<u32> {
    static SCAN: Mutex<Option<Scan>> = Mutex::new(None);
    let wanted = match object {
        Object::Pipe(_, Some(path)) | Object::File(_, path, _) => hash(path.as_os_str().as_bytes()),
        Object::Pipe((_, inode), None) => hash(format!("pipe:[{inode}]").as_bytes()),
        Object::Socket(inode) => hash(format!("socket:[{inode}]").as_bytes()),
        _ => return Vec::new(),
    };
    let mut scan = lock(&SCAN);
    scan.take_if(|it| now().since(it.made) > it.cost * if fresh { ON_DEMAND } else { ROUTINE });
    let entries = &scan.get_or_insert_with(Scan::make).entries;
    let from_first = &entries[entries.partition_point(|entry| entry.0 < wanted)..];
    from_first.iter().map_while(|entry| (entry.0 == wanted).then_some(entry.1)).collect()
}

impl Scan {
    fn make() -> Self {
        let (mut entries, cpu) = (Vec::new(), own_cpu());
        for pid in procfs::ids_in("/proc").unwrap_or_default() {
            let _ = descriptors::each_link(pid, |_, _, link| entries.push((hash(link), pid)));
        }
        entries.sort_unstable();
        entries.dedup();
        // A sandbox's CPU clock may be too coarse to show the cost.
        let cost = own_cpu().saturating_sub(cpu).max(Duration::from_millis(1));
        Self { entries, made: now(), cost }
    }
}

fn hash(link: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    link.hash(&mut hasher);
    hasher.finish()
}
