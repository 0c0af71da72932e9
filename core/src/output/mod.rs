//! Telling output that shows work from output that only shows life.

mod escapes;
mod essence;
mod filter;
mod shared_file;

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use escapes::{Escapes, Token};
pub use filter::{Body, Filter, LinePredicate, LineRules, Meaningless};
pub use shared_file::{Extent, childs_part};

/// How many different lines count as recent. A retry loop may print a whole stack trace each time.
const RECENT: usize = 256;
/// A line that is longer than this is data, and always new.
const LONGEST_LINE: usize = 4096;

/// Says whether a stream of output is saying anything new.
///
/// A line repeats a recent one if the two differ only in escape codes, spinner glyphs, timestamps
/// and elapsed times. Any other difference is news, such as a count or a percentage, and so is a
/// line that keeps growing, such as a row of dots. It takes about 6 KiB, whatever the stream.
///
/// ```
/// let mut repeats = unwedge_core::output::Repeats::default();
/// assert!(repeats.is_new(b"12:00:01 waiting for the database (1s)\n"));
/// assert!(!repeats.is_new(b"12:00:02 waiting for the database (2s)\n"));
/// assert!(repeats.is_new(b"12:00:03 applied migration 1\n"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Repeats {
    escapes: Escapes,
    /// The unfinished line, without its escape codes.
    line: Vec<u8>,
    /// Whether that line is written over an earlier one.
    redrawn: bool,
    /// The hashes of the latest different lines, oldest first.
    recent: VecDeque<u64>,
}

impl Repeats {
    /// Takes what one read gave, and says whether any of it is new.
    pub fn is_new(&mut self, bytes: &[u8]) -> bool {
        let (mut new, mut earlier) = (false, self.line.len());
        for &byte in bytes {
            match self.escapes.next(byte) {
                Token::Text if self.line.len() < LONGEST_LINE => self.line.push(byte),
                Token::Text => new = true,
                Token::Nothing => {}
                end @ (Token::NewLine | Token::Redraw) => {
                    new |= self.remember_line();
                    self.line.clear();
                    (self.redrawn, earlier) = (end == Token::Redraw, 0);
                }
            }
        }
        if self.line.len() == earlier {
            return new;
        }
        // The second row of dots repeats the first at every length, and is still growing.
        let grows = earlier > 0 && !self.redrawn && essence::hash(&self.line[earlier..]).is_some();
        self.remember_line() || grows || new
    }

    /// Returns whether the line is new.
    fn remember_line(&mut self) -> bool {
        let Some(hash) = essence::hash(&self.line).filter(|it| !self.recent.contains(it)) else {
            return false;
        };
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(hash);
        true
    }
}

/// `text` without its escape codes and control characters, other than tabs and the ends of lines.
pub fn without_escapes(text: &[u8]) -> Vec<u8> {
    let mut escapes = Escapes::default();
    let is_kept = |byte: &u8| escapes.next(*byte) == Token::Text || matches!(byte, b'\n' | b'\r');
    text.iter().copied().filter(is_kept).collect()
}
