//! Who belongs to a tree, and how to signal them and nobody else.
//!
//! A process is known by its id and its time of birth. It joins only on proof that holds *after*
//! it was read: its parent is still the member that we took it for, or its group is still ours.
//! It then stays a member, whoever adopts it. To signal it we first take a handle and then check
//! its birth, so the handle cannot name a stranger that was given its id.

use std::collections::{BTreeMap, BTreeSet};

use super::kernel::{Fault, Kernel, Stat};
use super::member::Hindrances;
use super::{Hindrance, Member};

/// How often to stop a tree and look again. Each round stops one more generation of a tree that
/// is running away; what outruns them all is left to later censuses.
const FREEZE_ROUNDS: usize = 8;

/// The members found so far, parents before their children, zombies included.
#[derive(Debug, Default)]
pub(super) struct Trace {
    members: Vec<Stat>,
    /// Whether a read failed in the last look, so that members may be missing or out of date.
    pub(super) partial: bool,
}

impl Trace {
    pub(super) fn all(&self) -> &[Stat] {
        &self.members
    }

    pub(super) fn alive(&self) -> impl Iterator<Item = &Stat> {
        self.members.iter().filter(|member| member.is_alive())
    }

    /// Reads each member again, and forgets those that are gone.
    pub(super) fn refresh(&mut self, kernel: &impl Kernel) {
        self.partial = false;
        self.members.retain_mut(|member| match reread(kernel, member) {
            Ok(fresh) => {
                *member = fresh;
                true
            }
            Err(Fault::Failed) => {
                self.partial = true;
                true
            }
            Err(Fault::Gone | Fault::Denied) => false,
        });
    }

    /// Adds those of `pids` that `fit`, provided that `proof` holds once they have been read.
    pub(super) fn enlist(
        &mut self,
        kernel: &impl Kernel,
        pids: &[u32],
        fits: impl Fn(&Stat) -> bool,
        proof: impl FnOnce() -> bool,
    ) {
        if !pids.is_empty() {
            self.enlist_new(kernel, &mut self.ids(), pids, fits, proof);
        }
    }

    /// Adds every descendant of a member, and of `root`, which is not itself a member.
    pub(super) fn descend(&mut self, kernel: &impl Kernel, root: Option<&Stat>) {
        let mut known = self.ids();
        if let Some(root) = root {
            self.enlist_children(kernel, &mut known, root);
        }
        let mut next = 0;
        while let Some(&parent) = self.members.get(next) {
            next += 1;
            if parent.is_alive() {
                self.enlist_children(kernel, &mut known, &parent);
            }
        }
    }

    /// Stops the members until no new one appears, so that none can fork out of reach between
    /// our last look and its parent's death. SIGKILL must follow.
    pub(super) fn freeze(&mut self, kernel: &impl Kernel, root: Option<&Stat>) {
        let mut frozen = 0;
        for _ in 0..FREEZE_ROUNDS {
            if frozen == self.members.len() || self.ties_a_foreign_group() {
                break;
            }
            for member in &self.members[frozen..] {
                let _ = send(kernel, member, libc::SIGSTOP);
            }
            frozen = self.members.len();
            self.descend(kernel, root);
        }
    }

    /// Signals the live members that are `chosen`, and returns how many it reached.
    ///
    /// Parents go first, or a shell would see its command die and start the next.
    pub(super) fn signal(
        &self,
        kernel: &impl Kernel,
        signal: i32,
        chosen: impl Fn(&Stat) -> bool,
        hindrances: &mut Hindrances,
    ) -> usize {
        let mut reached = 0;
        for member in self.alive().filter(|member| chosen(member)) {
            match send(kernel, member, signal) {
                Ok(()) => reached += 1,
                Err(Fault::Denied) => hindrances.note(Hindrance::NotPermitted(member.pid)),
                Err(Fault::Gone | Fault::Failed) => {}
            }
        }
        reached
    }

    pub(super) fn pids(&self) -> Vec<u32> {
        self.alive().map(|member| member.pid).collect()
    }

    pub(super) fn describe(&self, kernel: &impl Kernel) -> Vec<Member> {
        let describe = |member: &Stat| {
            let (command, wait_channel) = kernel.whereabouts(member);
            Member {
                pid: member.pid,
                parent: member.parent,
                command: command.replace('\0', " "),
                args: command.split('\0').map(Into::into).collect(),
                state: member.state,
                wait_channel,
                cpu: member.cpu,
            }
        };
        self.alive().map(describe).collect()
    }

    /// Whether a member's death could orphan a group that has strangers in it. The kernel hangs up
    /// on the whole of such a group if any process in it is stopped.
    fn ties_a_foreign_group(&self) -> bool {
        let groups: BTreeMap<_, _> = self.members.iter().map(|m| (m.pid, m.group)).collect();
        self.alive().any(|member| {
            !groups.contains_key(&member.group)
                && groups.get(&member.parent).is_some_and(|&group| group != member.group)
        })
    }

    fn ids(&self) -> BTreeSet<u32> {
        self.members.iter().map(|member| member.pid).collect()
    }

    fn enlist_children(&mut self, kernel: &impl Kernel, known: &mut BTreeSet<u32>, parent: &Stat) {
        match kernel.children(parent) {
            Ok(pids) => self.enlist_new(
                kernel,
                known,
                &pids,
                |child| child.parent == parent.pid,
                || reread(kernel, parent).is_ok(),
            ),
            Err(fault) => self.partial |= fault == Fault::Failed,
        }
    }

    fn enlist_new(
        &mut self,
        kernel: &impl Kernel,
        known: &mut BTreeSet<u32>,
        pids: &[u32],
        fits: impl Fn(&Stat) -> bool,
        proof: impl FnOnce() -> bool,
    ) {
        let mut found = Vec::new();
        for &pid in pids.iter().filter(|pid| !known.contains(pid)) {
            match kernel.stat(pid) {
                Ok(stat) => found.extend(Some(stat).filter(&fits)),
                Err(fault) => self.partial |= fault == Fault::Failed,
            }
        }
        if !found.is_empty() && proof() {
            found.sort_by_key(|stat| stat.born);
            found.retain(|stat| known.insert(stat.pid));
            self.members.append(&mut found);
        }
    }
}

/// A handle that names `member` and no successor to its id.
pub(super) fn pin<K: Kernel>(kernel: &K, member: &Stat) -> Result<K::Handle, Fault> {
    let handle = kernel.open(member.pid)?;
    reread(kernel, member).map(|_| handle)
}

/// `process` as it is now, unless its id has passed to another.
pub(super) fn reread(kernel: &impl Kernel, process: &Stat) -> Result<Stat, Fault> {
    let fresh = kernel.stat(process.pid)?;
    fresh.is(process).then_some(fresh).ok_or(Fault::Gone)
}

fn send(kernel: &impl Kernel, member: &Stat, signal: i32) -> Result<(), Fault> {
    kernel.kill(&pin(kernel, member)?, signal)
}
