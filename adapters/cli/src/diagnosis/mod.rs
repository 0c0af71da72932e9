//! A snapshot in words and as JSON, for a conviction and for `unwedge why`.
//!
//! Every line that is returned here is safe for a terminal.

mod advice;
pub mod json;
mod server;
mod tree;
mod usage;

pub use advice::{Lapse, advice};
pub use server::server_locks;
pub use tree::{last_output, tree};
pub use unwedge_driver::internal::words::chain;
pub use usage::{unseen, usage};

use unwedge_driver::Snapshot;
use unwedge_driver::diagnosis::Wait;
use unwedge_driver::internal::words::{bytes, listed, named, rank};

use crate::redact::redact_quoted;
use crate::run::escape;

const LONGEST_LABEL: usize = 60;

/// The start of a command, in backticks, as the subject of a message.
pub fn label(args: impl IntoIterator<Item: AsRef<str>>) -> String {
    format!("`{}`", command(args, LONGEST_LABEL))
}

/// Whether the process that waits is in the tree, and not one outside that the tree waits for.
fn is_member(snapshot: &Snapshot, wait: &Wait) -> bool {
    snapshot.tree().iter().any(|member| member.pid() == wait.pid)
}

/// A command line that has been masked, and only then cut to `longest` characters.
fn command(args: impl IntoIterator<Item: AsRef<str>>, longest: usize) -> String {
    let mut command = escape(&redact_quoted(args));
    if let Some((at, _)) = command.char_indices().nth(longest) {
        command.replace_range(at.., "…");
    }
    command
}
