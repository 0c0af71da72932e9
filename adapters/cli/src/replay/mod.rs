//! `unwedge replay`: a journal's timeline, as it was or under other limits.

mod bar;
mod chart;
mod json;
mod tally;
mod timeline;
mod words;

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Arg, Args};
use unwedge_driver::journal::{self, End, Entry, Fact, Mode, Record, Records, Replay, WhatIf};
use unwedge_driver::{Limit, Policy, Time};

use crate::limits::{Limits, SharedLimitArgs};
use crate::status::{Failure, Status};
use tally::Tally;

pub const EXAMPLES: &str = "\
Examples:
  unwedge replay job.journal                          why was it killed?
  unwedge replay job.journal --progress-timeout 5m    would it have been, with more time?
  unwedge replay job.journal.1 job.journal            across a rotation

A limit that is not given stays as recorded. The graces change only what follows a request to stop.";

/// This release does not make the recorded decisions.
const MISMATCH: Status = Status::Code(1);

#[derive(Debug, Args)]
#[command(mut_args = without_default)]
pub struct ReplayArgs {
    /// The journal; or its rotated files, oldest first
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print a JSON line for each entry, and one for the summary
    #[arg(long)]
    json: bool,
    /// `full` refuses a journal with any delta data; `delta` reads both
    #[arg(long, value_name = "MODE", default_value = "delta")]
    #[arg(value_parser = crate::journal::modes())]
    journal_mode: Mode,
    #[command(flatten)]
    instead: Instead,
}

// These read no variables: one that is set for `run` must not turn a replay into a guess.
#[derive(Debug, Args)]
#[command(next_help_heading = "What would have happened with other limits (as for `run`)")]
struct Instead {
    #[command(flatten)]
    limits: SharedLimitArgs,
    /// The longest gap between sd_notify heartbeats, or `off`
    #[arg(long, value_name = "DUR", allow_hyphen_values = true)]
    watchdog: Option<String>,
}

/// Here a limit that is not given keeps its recorded value, whatever its default is in `run`.
fn without_default(flag: Arg) -> Arg {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    match help.split_once(" [default: ") {
        Some((help, _)) => flag.help(help.to_owned()),
        None => flag,
    }
}

/// A way to show a timeline.
trait View {
    fn entry(&mut self, entry: &Entry) -> io::Result<()>;

    /// The record of the current run, if there is one, goes no further than `reached`. Unless
    /// all of it was read, nothing is known of how it ended.
    fn end_run(&mut self, reached: Time, all_read: bool) -> io::Result<()>;

    fn torn(&mut self, file: &Path, end: End) -> io::Result<()>;

    fn summary(&mut self, tally: &Tally) -> io::Result<()>;
}

enum Player {
    AsRecorded(Box<Replay>),
    Instead(Box<WhatIf>, Arc<Limits>),
}

/// What ends a replay early.
enum Stop {
    Refused(Failure),
    Unwritable(io::Error),
}

pub fn replay(args: &ReplayArgs) -> Result<Status, Failure> {
    let mut player = args.instead.player()?;
    let mut tally = Tally::new(matches!(player, Player::Instead(..)));
    let colour = io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = BufWriter::new(io::stdout().lock());
    let played = match args.json {
        true => play(args, &mut player, &mut tally, json::Lines::new(&mut out)),
        false => {
            let view = timeline::Timeline::new(&mut out, tally.what_if, colour);
            play(args, &mut player, &mut tally, view)
        }
    };
    match played.and(out.flush().map_err(Stop::Unwritable)) {
        Err(Stop::Refused(failure)) => Err(failure),
        Err(Stop::Unwritable(error)) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::ours(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(if tally.mismatches > 0 { MISMATCH } else { Status::SUCCESS }),
    }
}

fn play(
    args: &ReplayArgs,
    player: &mut Player,
    tally: &mut Tally,
    mut view: impl View,
) -> Result<(), Stop> {
    if args.journal_mode == Mode::Full {
        // The gate fails closed: not even the full start of a mixed journal is shown.
        for file in &args.files {
            if file.metadata().is_ok_and(|file| !file.is_file()) {
                return Err(Failure::ours("--journal-mode full reads only regular files").into());
            }
            Records::open(file, Mode::Full)?.finish()?;
        }
    }
    let mut torn = Vec::new();
    let played = args.files.iter().try_for_each(|file| {
        let mut records = Records::open(file, args.journal_mode)?;
        for record in &mut records {
            let reached = player.time();
            for entry in player.handle(&record?)? {
                if let Fact::Run { .. } = entry.fact {
                    view.end_run(reached, true)?;
                }
                tally.count(&entry);
                view.entry(&entry)?;
            }
            if let Player::AsRecorded(replay) = player {
                tally.set_verified(replay.verified());
            }
        }
        torn.extend(Some((file, records.finish()?)).filter(|(_, end)| end.torn() > 0));
        Ok::<_, Stop>(())
    });
    // Whatever came before damage is still worth seeing.
    view.end_run(player.time(), played.is_ok())?;
    torn.into_iter().try_for_each(|(file, end)| view.torn(file, end))?;
    played?;
    tally.check()?;
    Ok(view.summary(tally)?)
}

impl Instead {
    fn player(&self) -> Result<Player, Failure> {
        let limits = self.limits.read(&[(Limit::Watchdog, &self.watchdog)])?;
        if limits.is_empty() {
            return Ok(Player::AsRecorded(Box::default()));
        }
        limits.build(Policy::builder())?;
        let limits = Arc::new(limits);
        let changes = limits.clone();
        let what_if = WhatIf::new(move |recorded| changes.apply(recorded));
        Ok(Player::Instead(Box::new(what_if), limits))
    }
}

impl Player {
    fn handle(&mut self, record: &Record) -> Result<Vec<Entry>, Failure> {
        match self {
            Self::AsRecorded(replay) => Ok(replay.handle(record).collect()),
            Self::Instead(what_if, limits) => {
                what_if.handle(record).map(Iterator::collect).map_err(|error| {
                    let why = limits.explain(error);
                    Failure::ours(format!("{why}; the journal sets one of them, so give both"))
                })
            }
        }
    }

    fn time(&self) -> Time {
        match self {
            Self::AsRecorded(replay) => replay.time(),
            Self::Instead(what_if, _) => what_if.time(),
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<journal::Error> for Stop {
    fn from(error: journal::Error) -> Self {
        Self::Refused(Failure::ours(format!("cannot read {error}")))
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Unwritable(error)
    }
}
