//! Running whole scenarios, for the `unwedge-sim` program and the fuzzer. This is not public API.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::checks::{self, Waivers, convergence, invariance};
use crate::entropy::Entropy;
use crate::fault::Fault;
use crate::history::Fact;
use crate::scenario::Scenario;
pub use crate::world::rerun::{play_into, play_with_restores};
use crate::{Cause, Health, Step, Violation, World};

/// One scenario that has been played and checked.
#[derive(Debug)]
pub struct Run {
    scenario: Scenario,
    world: World,
    waivers: Waivers,
    /// The first promise that was broken.
    pub violation: Option<Violation>,
}

impl Run {
    /// Plays the scenario of a seed.
    pub fn of_seed(seed: u64) -> Self {
        Self::of(Entropy::Seed(seed))
    }

    /// Plays the scenario that these bytes spell. Any bytes spell one.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::of(Entropy::Bytes(bytes))
    }

    fn of(mut entropy: Entropy<'_>) -> Self {
        let scenario = Scenario::draw(&mut entropy);
        let mut world = scenario.stage();
        let mut waivers = Waivers::new();
        let checked = catch_unwind(AssertUnwindSafe(|| {
            scenario.play_in(&mut world);
            waivers = checks::check(&world)?;
            convergence::check(&world)?;
            invariance::check(&scenario, &world)
        }));
        let violation = checked.map(Result::err).unwrap_or_else(|_| {
            world.abandon();
            Some(Violation { check: "panic", message: "see the message above".into() })
        });
        Self { scenario, world, waivers, violation }
    }

    /// The scenario, and then all that happened in it.
    pub fn trace(&self) -> String {
        format!("{}\n{}", self.scenario, self.world.trace())
    }
}

/// What a number of runs have reached.
#[derive(Debug)]
pub struct Tally {
    runs: u64,
    simulated: Duration,
    /// For each group and name, in how many runs it was reached.
    reached: BTreeMap<(&'static str, &'static str), u64>,
    /// For each check, how often a failed call excused what it found.
    waivers: BTreeMap<&'static str, u64>,
    waived_runs: u64,
    digest: Digest,
}

impl Tally {
    /// Adds a run.
    pub fn add(&mut self, run: &Run) {
        self.runs += 1;
        self.simulated += run.world.elapsed();
        self.waived_runs += u64::from(!run.waivers.is_empty());
        for (check, count) in &run.waivers {
            *self.waivers.entry(check).or_default() += count;
        }
        let mut labels = Vec::new();
        for entry in &run.world.machine().history {
            (entry.stamp.at, entry.peer, entry.fact).hash(&mut self.digest);
            labels.extend(label(entry.fact).filter(|label| !labels.contains(label)));
        }
        labels.into_iter().for_each(|label| *self.reached.entry(label).or_default() += 1);
    }

    /// The states, causes, steps and faults that no run has reached.
    pub fn unreached(&self) -> Vec<&'static str> {
        self.reached.iter().filter(|(_, runs)| **runs == 0).map(|((_, name), _)| *name).collect()
    }
}

impl Default for Tally {
    fn default() -> Self {
        use {Cause as C, Health as H};
        let health =
            [H::Starting, H::Healthy, H::Idle, H::Busy, H::Stuck, H::Dead, H::DeadlineExceeded];
        let steps = [Step::Dump, Step::Cancel, Step::Terminate, Step::Kill, Step::GiveUp];
        let causes = [C::Exited, C::Completed, C::Cancelled, C::Stuck, C::Deadline, C::Dead]
            .into_iter()
            .chain([C::ProtocolError, C::ConsumerStalled]);
        let facts = (health.into_iter().map(|health| Fact::Verdict(health, None)))
            .chain(steps.map(Fact::Step))
            .chain(Fault::ALL.iter().copied().map(Fact::Fault));
        let labels = facts.filter_map(label).chain(causes.map(|cause| ("cause", cause.as_str())));
        Self {
            runs: 0,
            simulated: Duration::ZERO,
            reached: labels.map(|label| (label, 0)).collect(),
            waivers: BTreeMap::new(),
            waived_runs: 0,
            digest: Digest(0xcbf2_9ce4_8422_2325),
        }
    }
}

fn label(fact: Fact) -> Option<(&'static str, &'static str)> {
    Some(match fact {
        Fact::Verdict(health, _) => ("health", health.as_str()),
        Fact::Step(step) => ("step", step.as_str()),
        Fact::Outcome(ended) => ("cause", ended.cause.as_str()),
        Fact::Fault(fault) => ("fault", fault.as_str()),
        _ => return None,
    })
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.simulated.as_secs();
        let simulated = format!("{}h {}m {}s", seconds / 3600, seconds / 60 % 60, seconds % 60);
        writeln!(f, "seeds: {}\nsimulated time: {simulated}\nseeds that reached each:", self.runs)?;
        for ((group, name), runs) in &self.reached {
            writeln!(f, "  {group:<7} {name:<24} {runs:>8}")?;
        }
        let waivers: u64 = self.waivers.values().sum();
        writeln!(f, "waivers for failed calls: {waivers}, in {} seeds", self.waived_runs)?;
        for (check, count) in &self.waivers {
            writeln!(f, "  {check:<32} {count:>8}")?;
        }
        write!(f, "digest: {:016x}", self.digest.finish())
    }
}

/// FNV-1a. The standard library's hasher may change from one release to the next.
#[derive(Debug)]
struct Digest(u64);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
