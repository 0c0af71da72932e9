//! The registry of a process's loops.

use std::iter;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Duration;

use unwedge_core::Time;
use unwedge_core::health::{Liveness, Phase, SettingError, Standing};

use super::Heartbeat;
use crate::{lock, now};

/// Judges whether a process is alive and serving. Clones share one registry.
///
/// It has no thread and no timer: the heartbeats are read when somebody asks.
#[derive(Clone, Debug)]
pub struct Monitor {
    liveness: Liveness,
    registry: Arc<Mutex<Registry>>,
}

/// What a [`Monitor`] saw at one instant.
#[derive(Clone, Debug)]
pub struct Status {
    standing: Standing,
    loops: Vec<LoopStatus>,
}

/// One loop in a [`Status`].
#[derive(Clone, Debug)]
pub struct LoopStatus {
    name: Arc<str>,
    age: Duration,
    wedged: bool,
}

#[derive(Debug)]
struct Registry {
    loops: Vec<Loop>,
    phase: Phase,
    /// The writers of health files, which are woken when the phase changes.
    watchers: Vec<Thread>,
}

#[derive(Debug)]
struct Loop {
    name: Arc<str>,
    last_tick: Arc<AtomicU64>,
}

impl Monitor {
    /// The name under which a supervisor's loop is registered. A second is `supervisor-2`.
    pub const SUPERVISOR: &'static str = "supervisor";

    /// A monitor with no loops, which is serving.
    pub fn new(liveness: Liveness) -> Self {
        let registry = Registry { loops: Vec::new(), phase: Phase::Serving, watchers: Vec::new() };
        Self { liveness, registry: Arc::new(Mutex::new(registry)) }
    }

    /// Adds a loop that must tick from now on. A name is refused while its heartbeat is held;
    /// once that has been dropped, a restarted loop may take it over.
    pub fn register(&self, name: &str) -> Result<Heartbeat, SettingError> {
        if name.is_empty() {
            return Err(SettingError::EmptyName);
        }
        let loops = &mut self.registry().loops;
        if let Some(index) = loops.iter().position(|known| *known.name == *name) {
            if Arc::strong_count(&loops[index].last_tick) > 1 {
                return Err(SettingError::RepeatedName(name.into()));
            }
            loops.remove(index);
        }
        let last_tick = Arc::new(AtomicU64::new(now().as_nanos()));
        loops.push(Loop { name: name.into(), last_tick: last_tick.clone() });
        Ok(Heartbeat { last_tick, monitor: self.clone() })
    }

    /// Says whether the process takes work: not, for instance, while it warms up.
    /// This has no effect once it drains.
    pub fn set_serving(&self, serving: bool) {
        self.enter(if serving { Phase::Serving } else { Phase::NotServing });
    }

    /// Makes the process unready for good. It stays alive while its loops turn.
    pub fn drain(&self) {
        self.enter(Phase::Draining);
    }

    /// How the process stands now.
    pub fn status(&self) -> Status {
        self.status_at(now())
    }

    /// How the process stands at `now`, on the simulator's clock.
    pub(crate) fn status_at(&self, now: Time) -> Status {
        let registry = self.registry();
        let read = |known: &Loop| Time::from_nanos(known.last_tick.load(Ordering::Relaxed));
        let ticks: Vec<Time> = registry.loops.iter().map(read).collect();
        let describe = |(known, &tick): (&Loop, &Time)| LoopStatus {
            name: known.name.clone(),
            age: now.since(tick),
            wedged: self.liveness.has_lapsed(now, tick),
        };
        Status {
            loops: registry.loops.iter().zip(&ticks).map(describe).collect(),
            standing: self.liveness.judge(now, ticks, registry.phase),
        }
    }

    /// The rule by which it judges.
    pub fn liveness(&self) -> Liveness {
        self.liveness
    }

    pub(crate) fn register_supervisor(&self, now: Time) -> Heartbeat {
        let numbered = (2_u64..).map(|number| format!("{}-{number}", Self::SUPERVISOR));
        let mut names = iter::once(Self::SUPERVISOR.into()).chain(numbered);
        let heartbeat = names.find_map(|name| self.register(&name).ok());
        let heartbeat = heartbeat.expect("there are more names than loops");
        heartbeat.tick_at(now);
        heartbeat
    }

    pub(super) fn remove(&self, last_tick: &Arc<AtomicU64>) {
        let loops = &mut self.registry().loops;
        loops.retain(|known| !Arc::ptr_eq(&known.last_tick, last_tick));
    }

    /// Runs `work`, during which this thread is unparked at each change of phase.
    pub(super) fn watching(&self, work: impl FnOnce()) {
        let watcher = thread::current();
        let id = watcher.id();
        self.registry().watchers.push(watcher);
        work();
        self.registry().watchers.retain(|other| other.id() != id);
    }

    fn enter(&self, phase: Phase) {
        let mut registry = self.registry();
        if registry.phase != phase && registry.phase != Phase::Draining {
            registry.phase = phase;
            registry.watchers.iter().for_each(Thread::unpark);
        }
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }
}

impl Default for Monitor {
    fn default() -> Self {
        Self::new(Liveness::default())
    }
}

impl Status {
    /// Whether the process is alive, ready and draining.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// Each loop, in the order of registration.
    pub fn loops(&self) -> &[LoopStatus] {
        &self.loops
    }
}

impl LoopStatus {
    /// The name under which it was registered.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The time since it last ticked.
    pub fn age(&self) -> Duration {
        self.age
    }

    /// Whether its heartbeat has lapsed.
    pub fn is_wedged(&self) -> bool {
        self.wedged
    }
}
