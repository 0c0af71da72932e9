//! Our own words, on a stderr that may have stopped taking any.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Duration;

use crate::os::descriptors;

/// A pipe with any room takes this much without blocking.
const ATOMIC: usize = 512;
/// Only a stalled stderr and a flapping observe-only run together reach this.
const MOST_UNSAID: usize = 64 * 1024;

#[derive(Debug, Default)]
pub struct Voice {
    unsaid: VecDeque<u8>,
}

impl Voice {
    /// Queues a line.
    pub fn say(&mut self, line: impl std::fmt::Display) {
        if self.unsaid.len() < MOST_UNSAID {
            self.unsaid.extend(format!("unwedge: {line}\n").bytes());
        }
    }

    /// Writes what is queued, for as long as stderr takes something within `patience`.
    pub fn flush(&mut self, patience: Duration) {
        while !self.unsaid.is_empty() && descriptors::has_room(io::stderr(), patience) {
            let unsaid = self.unsaid.make_contiguous();
            let piece = &unsaid[..unsaid.len().min(ATOMIC)];
            let lines =
                piece.iter().rposition(|byte| *byte == b'\n').map_or(piece, |end| &piece[..=end]);
            let length = lines.len();
            // If stderr is closed or broken, there is nobody to tell.
            let _ = io::stderr().write_all(lines);
            self.unsaid.drain(..length);
        }
    }
}

impl Drop for Voice {
    fn drop(&mut self) {
        self.flush(Duration::ZERO);
    }
}

/// A child's text, made safe for a terminal: no control character is left in it.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => escaped.push(c),
            _ => escaped.extend(c.escape_debug()),
        }
    }
    escaped
}
