//! Runs seeded scenarios, and says whether unwedge kept its promises in them.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::process::ExitCode;

use lexopt::prelude::*;
use unwedge_sim::explore::{Run, Tally};

const HELP: &str = "\
Runs unwedge through simulated faults, and checks its promises.

Usage: unwedge-sim --seeds N [--from K] [--keep-going]
       unwedge-sim --seed K [--trace]

Options:
      --seeds N     Run N seeds
      --from K      Begin with seed K [default: 0]
      --keep-going  Report every violation, and not only the first
      --seed K      Run seed K alone
      --trace       Print each scenario and all that happened in it
  -h, --help        Print this help
  -V, --version     Print the version

The status is 0 if every seed passed, 1 after a violation, and 2 after an error of usage or output.";

enum Task {
    Print(&'static str),
    Run { seeds: Range<u64>, trace: bool, keep_going: bool },
}

fn main() -> ExitCode {
    let passed = match parse() {
        Ok(Task::Print(text)) => writeln!(io::stdout(), "{text}").map(|()| true),
        Ok(Task::Run { seeds, trace, keep_going }) => run(seeds, trace, keep_going),
        Err(error) => Err(io::Error::other(format!("{error}; see --help"))),
    };
    match passed {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            if error.kind() != io::ErrorKind::BrokenPipe {
                eprintln!("unwedge-sim: {error}");
            }
            ExitCode::from(2)
        }
    }
}

fn parse() -> Result<Task, lexopt::Error> {
    let (mut count, mut from, mut seed) = (None, None, None);
    let (mut trace, mut keep_going) = (false, false);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("seeds") => count = Some(number(&mut parser, "--seeds")?),
            Long("from") => from = Some(number(&mut parser, "--from")?),
            Long("seed") => seed = Some(number(&mut parser, "--seed")?),
            Long("trace") => trace = true,
            Long("keep-going") => keep_going = true,
            Short('h') | Long("help") => return Ok(Task::Print(HELP)),
            Short('V') | Long("version") => {
                return Ok(Task::Print(concat!("unwedge-sim ", env!("CARGO_PKG_VERSION"))));
            }
            _ => return Err(argument.unexpected()),
        }
    }
    let (first, count) = match (seed, from, count) {
        (Some(seed), None, None) => (seed, 1),
        (Some(_), ..) => return Err("--seed cannot be combined with --seeds or --from".into()),
        (None, _, None) => return Err("give --seeds N or --seed K".into()),
        (None, _, Some(0)) => return Err("--seeds must be more than zero".into()),
        (None, from, Some(count)) => (from.unwrap_or(0), count),
    };
    let end = first.checked_add(count).ok_or("the last seed must be less than 2^64 - 1")?;
    Ok(Task::Run { seeds: first..end, trace, keep_going })
}

fn number(parser: &mut lexopt::Parser, flag: &str) -> Result<u64, lexopt::Error> {
    parser.value()?.parse().map_err(|error| format!("{flag}: {error}").into())
}

/// Returns whether every seed passed.
fn run(seeds: Range<u64>, trace: bool, keep_going: bool) -> io::Result<bool> {
    let (mut out, mut tally, mut passed) = (io::stdout().lock(), Tally::default(), true);
    let shows_progress = io::stderr().is_terminal() && !trace;
    let status = |text: &str| match shows_progress {
        true => write!(io::stderr(), "\r\x1b[K{text}"),
        false => Ok(()),
    };
    for seed in seeds.clone() {
        let done = seed - seeds.start;
        if done.is_multiple_of(100) {
            status(&format!("{done} of {} seeds", seeds.end - seeds.start))?;
        }
        let run = Run::of_seed(seed);
        tally.add(&run);
        if trace {
            writeln!(out, "seed {seed}\n{}", run.trace())?;
        }
        if let Some(violation) = &run.violation {
            status("")?;
            writeln!(out, "seed {seed} broke a promise: {violation}")?;
            writeln!(out, "replay it with: unwedge-sim --seed {seed} --trace")?;
            passed = false;
            if !keep_going {
                return Ok(false);
            }
        }
    }
    status("")?;
    writeln!(out, "{tally}")?;
    Ok(passed)
}
