//! The processes outside a tree that it waits for, and what they use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use unwedge_core::life::{FarEnd, Service, Used};
use unwedge_core::{Sample, Time};

use super::resolve::{Blocked, Resolver};
use super::servers::Servers;
use super::view::View;
use crate::diagnosis::{ProcessState, Relation, Resource};
use crate::process::Meter;
use crate::sys::Stat;

/// How many links of a chain are followed, as from a lock to its holder to that one's server.
const MOST_LINKS: usize = 3;
/// More far ends than this are a crowd, and the first of them will show whether it works.
const MOST_FAR_ENDS: usize = 256;
/// Over less than this, one wake-up would make an idle process look busy.
pub(super) const SHORTEST_WINDOW: Duration = Duration::from_millis(50);

/// Who waits for whom, in one pass.
#[derive(Default)]
pub(super) struct Graph {
    /// The members, and then the processes outside the tree whose waits were followed.
    pub waiters: Vec<(Stat, Vec<Blocked>)>,
    /// Each far end, and whether it works for the tree.
    pub far_ends: BTreeMap<u32, (Stat, bool)>,
    /// The far ends that work for the tree and for nobody else, with their descendants.
    pub helpers: Vec<Stat>,
}

impl Graph {
    pub fn read(
        view: &View<'_>,
        resolver: &mut Resolver,
        servers: &mut Servers,
        watched: &[Stat],
    ) -> Self {
        let mut graph = Self::default();
        let mut seen: BTreeSet<_> = view.members.iter().map(|member| member.pid).collect();
        let mut next = view.members.to_vec();
        let mut dedicated = watched.to_vec();
        graph.far_ends.extend(watched.iter().map(|process| (process.pid, (*process, true))));
        for link in 0..MOST_LINKS {
            for process in std::mem::take(&mut next) {
                let waits = resolver.waits(view, &process);
                for wait in waits.iter().filter(|wait| link == 0 || is_request(wait)) {
                    graph.meet(view, servers, wait, link, &mut dedicated);
                }
                graph.waiters.push((process, waits));
            }
            for root in std::mem::take(&mut dedicated) {
                if !seen.contains(&root.pid) {
                    next.extend(view.family(root).into_iter().filter(|it| seen.insert(it.pid)));
                }
            }
            graph.helpers.extend(&next);
        }
        servers.end_pass();
        graph
    }

    fn meet(
        &mut self,
        view: &View<'_>,
        servers: &mut Servers,
        wait: &Blocked,
        link: usize,
        dedicated: &mut Vec<Stat>,
    ) {
        for &pid in &wait.others {
            let relation = view.relation(pid);
            let known = self.far_ends.get(&pid).map(|(far, _)| *far);
            let full = known.is_none() && self.far_ends.len() >= MOST_FAR_ENDS;
            if full || matches!(relation, Relation::Member | Relation::Supervisor) {
                continue;
            }
            let Some(far) = known.or_else(|| view.stat(pid)) else { continue };
            let is_ancestor = relation == Relation::Ancestor;
            let service =
                if is_ancestor { Service::Dedicated } else { servers.service(view, wait, &far) };
            let works = FarEnd { is_ancestor, service }.works_for_us();
            if works && service == Service::Dedicated {
                dedicated.push(far);
            }
            if works || link == 0 || view.detail {
                self.far_ends.entry(pid).or_insert((far, false)).1 |= works;
            }
        }
    }
}

/// Whether a far end's own wait is followed. A server's pipes and socket pairs lead to its master
/// process, and so to the work that it does for everybody.
fn is_request(wait: &Blocked) -> bool {
    matches!(
        wait.on,
        Resource::FileLock { .. } | Resource::Tcp { .. } | Resource::Unix { path: Some(_), .. }
    )
}

/// A running total of what far ends have used for a tree.
#[derive(Debug, Default)]
pub(super) struct Delegated {
    pub total: Sample,
    at: Option<Time>,
    meters: BTreeMap<u32, Metered>,
}

#[derive(Debug)]
struct Metered {
    root: Stat,
    meter: Meter,
    last: Sample,
    /// The reading that `busy` will next be judged from.
    baseline: (Time, Sample),
    busy: Option<bool>,
    worked: bool,
}

impl Delegated {
    pub fn update(&mut self, view: &View<'_>, graph: &Graph) {
        let now = view.source.now();
        let elapsed = self.at.replace(now).map(|at| now.since(at));
        let mut old = std::mem::take(&mut self.meters);
        // One that has just answered did its work since the last pass.
        let done =
            old.values().filter(|it| it.worked && !graph.far_ends.contains_key(&it.root.pid));
        let done = done
            .filter_map(|it| Some((view.stat(it.root.pid).filter(|now| now.is(&it.root))?, false)));
        let mut roots: Vec<_> = graph.far_ends.values().copied().chain(done).collect();
        roots.sort_by_key(|(root, _)| root.born);

        let mut counted = BTreeSet::new();
        for (root, works) in roots {
            let is_ancestor = view.relation(root.pid) == Relation::Ancestor;
            let family = if is_ancestor && !works { vec![root] } else { view.family(root) };
            let known = old.remove(&root.pid).filter(|it| it.root.is(&root));
            let is_new = known.is_none();
            let mut metered = known.unwrap_or_else(|| Metered::new(root, now));
            let Some(mut used) = metered.read(view, &family, is_new) else { continue };
            if is_new {
                used = elapsed
                    .map_or_else(Used::default, |it| at_first_sight(view, &family, used, it));
            }
            // A shell and its command often hold one lock, and the family of the first has both.
            if (works || metered.worked) && !counted.contains(&root.pid) {
                counted.extend(family.iter().map(|process| process.pid));
                self.total.cpu += Duration::from_nanos(used.cpu);
                self.total.read += used.read;
                self.total.written += used.written;
            }
            metered.worked = works;
            self.meters.insert(root.pid, metered);
        }
    }

    pub fn state(&self, process: &Stat) -> ProcessState {
        match self.meters.get(&process.pid).and_then(|it| it.busy) {
            Some(true) => ProcessState::Busy,
            _ if matches!(process.state, b'T' | b't') => ProcessState::Stopped,
            Some(false) => ProcessState::Idle,
            None => ProcessState::Unknown,
        }
    }

    /// Whether some far end has been read only once.
    pub fn has_unmeasured(&self) -> bool {
        self.meters.values().any(|it| it.busy.is_none())
    }
}

impl Metered {
    fn new(root: Stat, now: Time) -> Self {
        let (meter, last) = (Meter::default(), Sample::default());
        Self { root, meter, last, baseline: (now, last), busy: None, worked: false }
    }

    /// What the family has used since the last reading, or ever.
    fn read(&mut self, view: &View<'_>, family: &[Stat], is_first: bool) -> Option<Used> {
        let now = view.source.now();
        let sample = self.meter.read(now, family, None, |process| view.source.usage(process))?;
        let (since, earlier) = self.baseline;
        if is_first {
            self.baseline = (now, sample);
        } else if now.since(since) >= SHORTEST_WINDOW {
            self.busy = Some(Used::between(earlier, sample).is_real_over(now.since(since)));
            self.baseline = (now, sample);
        }
        Some(Used::between(std::mem::replace(&mut self.last, sample), sample))
    }
}

/// How much of all that a new far end has ever used is taken to fall in the time since the last
/// pass. Without this, a queue of short jobs would never be seen twice, and never be seen to work.
fn at_first_sight(view: &View<'_>, family: &[Stat], ever: Used, elapsed: Duration) -> Used {
    if view.source.age(&family[0]).is_some_and(|age| age <= elapsed) {
        return ever;
    }
    let running = family.iter().any(|process| process.state == b'R');
    let most = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
    Used { cpu: if running { ever.cpu.min(most) } else { 0 }, ..Used::default() }
}
