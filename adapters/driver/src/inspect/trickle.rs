//! Files that grow and pipes that are read, however slowly.

use std::collections::{HashMap, HashSet};

use unwedge_core::life::{FileChange, PipeChange};

use super::far_ends::Graph;
use super::resolve::{Blocked, is_to_itself};
use super::view::{Descriptors, Key, View, key};
use crate::diagnosis::{Direction, Resource};
use crate::sys::Stat;
use crate::sys::source::{FileId, Object};

/// How many pipes are asked for their backlog in one pass. Each has to be opened for that.
const MOST_BACKLOGS: usize = 64;

/// Bytes read and written.
type Io = (u64, u64);

/// Running totals, and the readings that they were last brought up to date with.
#[derive(Debug, Default)]
pub(super) struct Trickle {
    pub appended: u64,
    pub piped: u64,
    last: Option<Readings>,
}

#[derive(Debug, Default)]
struct Readings {
    /// By process or by thread.
    io: HashMap<(u32, Option<u32>), Option<Io>>,
    /// What each process wrote between the pass before and this one.
    wrote: HashMap<u32, u64>,
    open_files: HashMap<FileId, u64>,
    /// The open files whose holder was there at the pass before, so that its own writes are known.
    followed_files: HashSet<FileId>,
    nearby_files: HashMap<FileId, u64>,
    /// Each pipe that could be read, with its backlog if that is known.
    pipes: HashMap<Key, Option<u64>>,
}

struct Pass<'a> {
    view: &'a View<'a>,
    old: Readings,
    new: Readings,
    backlogs: usize,
}

impl Trickle {
    pub fn update(&mut self, view: &View<'_>, graph: &Graph) {
        let is_first = self.last.is_none();
        let old = self.last.take().unwrap_or_default();
        let mut pass = Pass { view, old, new: Readings::default(), backlogs: 0 };
        // Sizes are read before counts of bytes. So a write that falls between the two is counted
        // in one pass and seen in the next, and what was written in the last pass still counts.
        pass.measure_nearby_files(graph);
        let (mut appended, mut piped, mut written) = (0, 0, 0);
        for (process, waits) in &graph.waiters {
            let descriptors = view.descriptors(process.pid);
            let (_, wrote) = pass.io(process.pid, None);
            pass.new.wrote.insert(process.pid, wrote);
            let lately = wrote + pass.old.wrote.get(&process.pid).unwrap_or(&0);
            appended += pass.open_files(process.pid, &descriptors, lately);
            piped += pass.pipes(process, waits);
            written += wrote;
        }
        let lately = written + pass.old.wrote.values().sum::<u64>();
        let unopened = pass.nearby_files(written).max(pass.nearby_files(lately));
        if !is_first {
            self.appended += if appended > 0 { appended } else { unopened };
            self.piped += piped;
        }
        self.last = Some(pass.new);
    }
}

impl Pass<'_> {
    /// What a process or a thread has read and written since the last pass.
    fn io(&mut self, pid: u32, thread: Option<u32>) -> Io {
        let then = self.old.io.get(&(pid, thread)).copied().flatten();
        let read = || {
            then.filter(|_| !self.view.has_run(pid)).or_else(|| self.view.source.io(pid, thread))
        };
        let now = *self.new.io.entry((pid, thread)).or_insert_with(read);
        let since =
            |(now, then): (Io, Io)| (now.0.saturating_sub(then.0), now.1.saturating_sub(then.1));
        now.zip(then).map_or((0, 0), since)
    }

    fn open_files(&mut self, pid: u32, descriptors: &Descriptors, written: u64) -> u64 {
        let mut appended = 0;
        for (&fd, object) in &descriptors.all {
            let &Object::File(id, _, Some(size)) = object else { continue };
            self.new.open_files.insert(id, size);
            self.new.followed_files.extend(self.old.wrote.contains_key(&pid).then_some(id));
            let before = self.old.open_files.get(&id).copied().unwrap_or(0);
            if written > 0 && size > before {
                let details = self.view.details(pid, fd);
                let position_stood = details.appends && details.position <= before;
                let change = FileChange { grew: size - before, written, position_stood };
                appended += if details.writable { change.appended() } else { 0 };
            }
        }
        appended
    }

    fn measure_nearby_files(&mut self, graph: &Graph) {
        let mut processes: Vec<_> = graph.waiters.iter().map(|(process, _)| *process).collect();
        if !processes.iter().any(|process| self.view.has_run(process.pid)) {
            return self.new.nearby_files.clone_from(&self.old.nearby_files);
        }
        let has_written =
            |it: &Stat| matches!(self.old.io.get(&(it.pid, None)), Some(Some((_, 1..))));
        processes.sort_by_cached_key(|process| !has_written(process));
        self.new.nearby_files = self.view.source.nearby_files(&processes).into_iter().collect();
    }

    /// The growth of files that are opened for each write, as by `echo done >> log` in a loop. They
    /// are judged one by one, and together for a job that writes a file for each item.
    fn nearby_files(&self, written: u64) -> u64 {
        if written == 0 {
            return 0;
        }
        // Our own journal and events grow at every pass, often in the same folder.
        let ours = std::cell::LazyCell::new(|| {
            let descriptors = self.view.descriptors(self.view.source.supervisor());
            descriptors.all.values().filter_map(key).collect::<HashSet<_>>()
        });
        let growth = self.new.nearby_files.iter().filter_map(|(id, size)| {
            let grew = size.saturating_sub(self.old.nearby_files.get(id).copied().unwrap_or(0));
            // A file that grew by more than the tree wrote is another program's.
            let may_be_its = (1..=written).contains(&grew);
            (may_be_its && !self.new.followed_files.contains(id) && !ours.contains(id))
                .then_some(grew)
        });
        let appended =
            |grew| FileChange { grew, written, position_stood: false }.appended_unopened();
        let (each, all) =
            growth.fold((0, 0), |(each, all), grew| (each + appended(grew), all + grew));
        each.max(appended(all))
    }

    fn pipes(&mut self, process: &Stat, waits: &[Blocked]) -> u64 {
        let (view, pid) = (self.view, process.pid);
        let (read, _) = self.io(pid, None);
        let mut taken = 0;
        for (&fd, object) in &view.descriptors(pid).all {
            // Node gives its children socket pairs where others give pipes.
            let is_pipe = matches!(object, Object::Pipe(..));
            let is_input =
                is_pipe && view.details(pid, fd).readable || fd == 0 && is_pair(view, object);
            let Some(key) = key(object).filter(|_| is_input) else { continue };
            if fd > 2 && is_to_itself(view, pid, object) {
                continue;
            }
            let waiters: Vec<_> = waits.iter().filter(|wait| is_reading(wait, object)).collect();
            let backlog = *self.new.pipes.entry(key).or_insert_with(|| match waiters[..] {
                [] if is_pipe && self.backlogs < MOST_BACKLOGS => {
                    self.backlogs += 1;
                    view.source.unread(pid, fd)
                }
                [] => None,
                _ => Some(0),
            });
            let read_by_waiters = waiters.iter().map(|wait| self.read_by(process, wait)).max();
            if let Some(&before) = self.old.pipes.get(&key) {
                let read_by_waiters = read_by_waiters.unwrap_or(0);
                taken = taken
                    .max(PipeChange { read_by_waiters, read, unread: before.zip(backlog) }.taken());
            }
        }
        taken
    }

    /// What a thread that waits for a pipe has read, less what cannot have come from it.
    fn read_by(&mut self, process: &Stat, wait: &Blocked) -> u64 {
        if !wait.polled {
            return self.io(process.pid, Some(wait.thread).filter(|_| process.threads > 1)).0;
        }
        // An event loop also reads its timers, and whatever it writes to wake itself.
        let (read, written) = self.io(process.pid, None);
        let descriptors = self.view.descriptors(process.pid);
        let wakes_itself =
            descriptors.all.values().any(|it| matches!(it, Object::Waker | Object::Epoll));
        let read = if wakes_itself { read.saturating_sub(written) } else { read };
        let writers = wait.others.iter().filter(|pid| **pid != process.pid);
        let supplied = writers.map(|pid| self.io(*pid, None).1).reduce(u64::saturating_add);
        read.min(supplied.unwrap_or(u64::MAX))
    }
}

fn is_pair(view: &View<'_>, object: &Object) -> bool {
    matches!(object, Object::Socket(inode) if view.unix().is_some_and(|it| it.get(*inode).is_some()))
}

fn is_reading(wait: &Blocked, object: &Object) -> bool {
    let reads = matches!(
        wait.on,
        Resource::Pipe { direction: Direction::Read, .. }
            | Resource::Unix { direction: Direction::Read, .. }
    );
    reads && wait.object.as_ref().is_some_and(|it| it.is(object))
}
