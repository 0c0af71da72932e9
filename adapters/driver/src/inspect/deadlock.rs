//! Finding threads that wait for each other in a circle.

use std::collections::{BTreeMap, BTreeSet};

use super::far_ends::Graph;
use super::resolve::Blocked;
use super::view::View;
use crate::diagnosis::Resource;
use crate::sys::Stat;
use crate::sys::source::ThreadState;

/// For each thread that only other threads can wake, those threads.
type Wakers = BTreeMap<u32, BTreeSet<u32>>;

/// The processes of the circle, in the graph's order, or none.
pub(super) fn find(view: &View<'_>, graph: &Graph) -> Vec<u32> {
    let mut wakers = wakers(graph);
    // A thread can be woken if any of its wakers can.
    while remove(&mut wakers, |all, _, its| its.iter().any(|waker| !all.contains_key(waker))) {}
    // The rest never will be, but one for which nobody waits is only behind the circle.
    loop {
        let awaited: BTreeSet<_> = wakers.values().flatten().copied().collect();
        if !remove(&mut wakers, |_, thread, _| !awaited.contains(&thread)) {
            break;
        }
    }
    let is_in = |waits: &[Blocked]| waits.iter().any(|wait| wakers.contains_key(&wait.thread));
    let circle: Vec<_> = graph.waiters.iter().filter(|(_, waits)| is_in(waits)).collect();
    // Threads are read one after another, so two that take turns can each be caught waiting.
    let stood_still = circle.iter().all(|(process, _)| {
        let of_circle = |threads: &[ThreadState]| {
            let threads = threads.iter().filter(|thread| wakers.contains_key(&thread.id));
            threads.cloned().collect::<Vec<_>>()
        };
        let again = view.source.threads(process, true).unwrap_or_default();
        of_circle(&again) == of_circle(&view.threads(process))
    });
    circle.iter().map(|(process, _)| process.pid).filter(|_| stood_still).collect()
}

fn wakers(graph: &Graph) -> Wakers {
    let threads_of = |(process, waits): &(Stat, Vec<Blocked>)| {
        (process.pid, waits.iter().map(|wait| wait.thread).collect::<BTreeSet<_>>())
    };
    let threads: BTreeMap<_, _> = graph.waiters.iter().map(threads_of).collect();
    let (mut wakers, mut free) = (Wakers::new(), BTreeSet::new());
    for wait in graph.waiters.iter().flat_map(|(_, waits)| waits) {
        let its = wakers.entry(wait.thread).or_default();
        let known = |pid| threads.get(pid).is_some_and(|threads| !threads.is_empty());
        match wait.on {
            _ if wait.timed => _ = free.insert(wait.thread),
            Resource::Join { thread } | Resource::ThreadLock { holder: Some(thread) } => {
                its.insert(thread);
            }
            _ if wait.others.is_empty() || !wait.others.iter().all(known) => {
                free.insert(wait.thread);
            }
            _ => its.extend(wait.others.iter().flat_map(|pid| &threads[pid])),
        }
    }
    wakers.retain(|thread, _| !free.contains(thread));
    wakers
}

/// Removes the threads that are `chosen`, and says whether there were any.
fn remove(wakers: &mut Wakers, chosen: impl Fn(&Wakers, u32, &BTreeSet<u32>) -> bool) -> bool {
    let all = wakers.iter().filter(|(thread, its)| chosen(wakers, **thread, its));
    let threads: Vec<_> = all.map(|(thread, _)| *thread).collect();
    threads.iter().for_each(|thread| _ = wakers.remove(thread));
    !threads.is_empty()
}
