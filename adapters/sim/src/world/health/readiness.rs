//! The readiness machine between bursts of requests and dependencies that fail, hang and are slow
//! to close. Once they have healed it must be ready, and then want no timer.

use std::collections::BTreeMap;
use std::time::Duration;

use unwedge_core::Time;
use unwedge_core::health::{
    Answer, Attempt, ProbeVerdict, Readiness, ReadinessCommand, RequestId, Role,
};

use super::SEEDS;
use crate::entropy::Entropy;

const DEADLINE: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(2);

enum Happening {
    Request,
    Verdict(Attempt, ProbeVerdict),
    End(Attempt),
}

struct Dependency {
    role: Role,
    /// The chance that an attempt goes wrong.
    faults: u64,
    /// The attempt in flight: when it began, and the verdict that it must be given.
    connection: Option<(Time, ProbeVerdict)>,
    last_start: Option<Time>,
}

struct Bench {
    entropy: Entropy<'static>,
    machine: Readiness,
    dependencies: Vec<Dependency>,
    now: Time,
    agenda: BTreeMap<(Time, usize), Happening>,
    planned: usize,
    /// For each open request, its arrival and the verdict of the first attempt that it met.
    waiting: BTreeMap<RequestId, (Time, Vec<Option<ProbeVerdict>>)>,
    last_answer: Option<Answer>,
}

impl Bench {
    fn new(seed: u64) -> Self {
        let mut entropy = Entropy::Seed(seed);
        let dependencies: Vec<_> = (0..entropy.between(1, 4))
            .map(|_| Dependency {
                role: entropy.pick(&[Role::Gating, Role::ReportOnly]),
                faults: entropy.pick(&[0, 20, 100]),
                connection: None,
                last_start: None,
            })
            .collect();
        let probes = dependencies.iter().enumerate().map(|(n, each)| (n.to_string(), each.role));
        let machine = Readiness::new(probes, None, None).unwrap();
        let (now, agenda, planned, waiting, last_answer) = Default::default();
        Self { entropy, machine, dependencies, now, agenda, planned, waiting, last_answer }
    }

    fn plan(&mut self, after_ms: u64, happening: Happening) {
        self.planned += 1;
        self.agenda.insert((self.now + Duration::from_millis(after_ms), self.planned), happening);
    }

    fn run_until_quiet(&mut self) {
        loop {
            let planned = self.agenda.first_key_value().map(|((time, _), _)| *time);
            let due = self.machine.poll_timeout();
            let Some(next) = planned.into_iter().chain(due).min() else { break };
            self.now = next;
            if due == Some(next) {
                self.machine.handle_timeout(next);
                assert_ne!(self.machine.poll_timeout(), due, "its timer spins");
            } else if let Some((_, happening)) = self.agenda.pop_first() {
                self.happen(happening);
            }
            while let Some(command) = self.machine.poll_command() {
                self.obey(command);
            }
        }
        assert!(self.waiting.is_empty(), "a request was never answered");
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Request => {
                let met = self.dependencies.iter().map(|each| Some(each.connection?.1)).collect();
                self.waiting.insert(self.machine.handle_request(self.now), (self.now, met));
            }
            Happening::Verdict(attempt, verdict) => {
                self.machine.handle_verdict(self.now, attempt, verdict);
            }
            Happening::End(attempt) => {
                self.dependencies[attempt.probe()].connection = None;
                self.machine.handle_end(self.now, attempt);
            }
        }
    }

    fn obey(&mut self, command: ReadinessCommand) {
        match command {
            ReadinessCommand::Start(attempt) => self.start(attempt),
            ReadinessCommand::Abort(attempt) => {
                let (began, _) = self.dependencies[attempt.probe()].connection.unwrap();
                assert_eq!(self.now.since(began), TIMEOUT);
            }
            ReadinessCommand::Answer(id, answer) => {
                let (arrived, met) = self.waiting.remove(&id).expect("it was answered twice");
                assert!(self.now.since(arrived) <= DEADLINE);
                assert_eq!(answer.verdicts().iter().copied().map(Some).collect::<Vec<_>>(), met);
                let gated = self.dependencies.iter().zip(answer.verdicts()).any(|(each, found)| {
                    each.role == Role::Gating && *found == ProbeVerdict::Unreachable
                });
                assert_eq!(answer.is_ready(), !gated);
                self.last_answer = Some(answer);
            }
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Plans an attempt that ignores an abort, as a blocked thread does.
    fn start(&mut self, attempt: Attempt) {
        let (entropy, dependency) = (&mut self.entropy, &mut self.dependencies[attempt.probe()]);
        let (verdict, took, closing) = if entropy.percent(dependency.faults) {
            let verdict = entropy.pick(&[ProbeVerdict::Ok, ProbeVerdict::Unreachable]);
            (verdict, entropy.pick(&[0, 1999, 2000, 2001, 9000]), entropy.pick(&[0, 50, 4000]))
        } else {
            (entropy.pick(&[ProbeVerdict::Ok, ProbeVerdict::NotConfigured]), entropy.below(30), 1)
        };
        let owed = if took < 2000 { verdict } else { ProbeVerdict::Unreachable };
        assert!(dependency.connection.replace((self.now, owed)).is_none(), "a second connection");
        let previous = dependency.last_start.replace(self.now);
        assert!(previous.is_none_or(|start| self.now.since(start).as_millis() >= 100));
        for (_, met) in self.waiting.values_mut() {
            met[attempt.probe()].get_or_insert(owed);
        }
        self.plan(took, Happening::Verdict(attempt, verdict));
        self.plan(took + closing, Happening::End(attempt));
    }
}

#[test]
fn each_request_gets_the_truth_in_time_over_one_connection_a_probe() {
    for seed in SEEDS {
        println!("seed {seed}");
        let mut bench = Bench::new(seed);
        for _ in 0..20 {
            let (at, burst) = (bench.entropy.below(30_000), bench.entropy.pick(&[1, 1, 2, 40]));
            for _ in 0..burst {
                let jitter = bench.entropy.below(300);
                bench.plan(at + jitter, Happening::Request);
            }
        }
        bench.run_until_quiet();

        bench.dependencies.iter_mut().for_each(|each| each.faults = 0);
        bench.plan(0, Happening::Request);
        bench.run_until_quiet();
        assert!(bench.last_answer.unwrap().is_ready());
    }
}
