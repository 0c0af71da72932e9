//! Our own threads, which take none of the host's signals.
//!
//! Threads count toward the limit on processes, which a child may use up as soon as it runs. So
//! those that will serve a child are started before it, and given their work afterwards.

use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use super::dispositions::AllBlocked;
use crate::lock;

type Work = Box<dyn FnOnce() + Send>;

static RESERVED: Mutex<Vec<Reserved>> = Mutex::new(Vec::new());

struct Reserved {
    name: &'static str,
    work: Sender<Work>,
    thread: JoinHandle<()>,
}

/// Makes sure that a thread waits for each of these names.
pub(crate) fn reserve(names: &[&'static str]) -> io::Result<()> {
    for &name in names {
        let wanted = names.iter().filter(|other| **other == name).count();
        let mut reserved = lock(&RESERVED);
        if reserved.iter().filter(|thread| thread.name == name).count() < wanted {
            let (work, given) = channel::<Work>();
            let wait = move || {
                if let Ok(work) = given.recv() {
                    work();
                }
            };
            let thread = start(name, wait)?;
            reserved.push(Reserved { name, work, thread });
        }
    }
    Ok(())
}

/// Runs `work` on the thread that was reserved under this name, or else on a new one.
///
/// Every signal is blocked there, so a closed pipe or a limit on the size of files is an error for
/// a write, and does not kill the process.
pub fn spawn_thread(
    name: &'static str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let reserved = lock(&RESERVED).extract_if(.., |thread| thread.name == name).next();
    let Some(reserved) = reserved else { return start(name, work) };
    reserved.work.send(Box::new(work)).map_err(|_| io::Error::other("the thread has ended"))?;
    Ok(reserved.thread)
}

fn start(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let _blocked = AllBlocked::new();
    thread::Builder::new().name(name.into()).spawn(work)
}
