//! A snapshot in words and as JSON, for a conviction and for `unwedge why`.
//!
//! Every line that is returned here is safe for a terminal.

mod advice;
mod chain;
pub mod json;
mod phrases;
mod tree;
mod usage;

pub use advice::{Lapse, advice};
pub use chain::chain;
pub use tree::{last_output, tree};
pub use usage::{unseen, usage};

use crate::redact::redact_quoted;
use crate::run::escape;

const LONGEST_LABEL: usize = 60;

/// The start of a command, in backticks, as the subject of a message.
pub fn label(args: impl IntoIterator<Item: AsRef<str>>) -> String {
    format!("`{}`", command(args, LONGEST_LABEL))
}

/// A command line that has been masked, and only then cut to `longest` characters.
fn command(args: impl IntoIterator<Item: AsRef<str>>, longest: usize) -> String {
    let mut command = escape(&redact_quoted(args));
    if let Some((at, _)) = command.char_indices().nth(longest) {
        command.replace_range(at.., "…");
    }
    command
}

/// A process as it is named in a sentence.
fn named(name: &str, pid: u32) -> String {
    format!("{}[{pid}]", escape(name))
}

/// `a`, `a and b`, `a, b and c`, or `a, b and 5 more`.
fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    if let more @ 2.. = items.len().saturating_sub(2) {
        items.truncate(2);
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

/// Such as `78 B` or `1.2 MB`.
fn bytes(count: u64) -> String {
    let units = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    let fitting = units.into_iter().find(|(_, size)| count as f64 >= *size);
    fitting.map_or_else(
        || format!("{count} B"),
        |(unit, size)| format!("{:.1} {unit}", count as f64 / size),
    )
}
