//! Tells when a model's text has become one passage, repeated exactly.
//!
//! A row of a table or a line of code differs somewhere from the last, and one byte that differs
//! is enough. To be wrong costs little: a loop is still life, and the first new byte ends it.

use alloc::vec::Vec;

use memchr::memmem::FinderRev;

/// Some thousands of tokens. A model that reasons in circles repeats whole paragraphs.
const MAX_PASSAGE: usize = 16 << 10;
/// A sound answer may draft its code, check it and then give it, which is two repeats.
const MIN_REPEATS: usize = 3;
/// The repeats must fill this much, which a rule or the padding of a table does not.
const MIN_REPEATED: usize = 1024;
/// All the text that a decision can need.
const HISTORY: usize = MAX_PASSAGE * (MIN_REPEATS + 1);
/// A search comes once in this many bytes, so that deltas of any size give the same result.
const STRIDE: usize = 256;
/// Bounds a search's work on text that is nearly a loop in many ways.
const MAX_CANDIDATES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct LoopDetector {
    recent: Vec<u8>,
    passage: Option<usize>,
}

impl LoopDetector {
    /// The length of the passage, if the text so far ends in a loop.
    pub(super) fn passage(&self) -> Option<usize> {
        self.passage
    }

    /// Takes in more text, and says whether all of it only went on with a loop.
    pub(super) fn repeats(&mut self, mut text: &[u8]) -> bool {
        let mut only_repeats = true;
        while !text.is_empty() {
            let room = STRIDE - self.recent.len() % STRIDE;
            let (piece, rest) = text.split_at(room.min(text.len()));
            self.append(piece);
            self.passage = self.passage.filter(|&length| self.ends_in_copy(piece.len(), length));
            only_repeats &= self.passage.is_some();
            if self.passage.is_none() && piece.len() == room {
                self.passage = self.search();
            }
            text = rest;
        }
        only_repeats
    }

    fn append(&mut self, piece: &[u8]) {
        if self.recent.len() == HISTORY + MAX_PASSAGE {
            self.recent.drain(..MAX_PASSAGE);
        }
        if self.recent.len() == self.recent.capacity() {
            self.recent.reserve_exact(MAX_PASSAGE);
        }
        self.recent.extend_from_slice(piece);
    }

    /// Whether the last `count` bytes equal those that came `distance` before them.
    fn ends_in_copy(&self, count: usize, distance: usize) -> bool {
        let earlier = &self.recent[..self.recent.len() - distance];
        earlier.ends_with(&self.recent[self.recent.len().saturating_sub(count)..])
    }

    /// Each earlier copy of the latest text suggests a length for the passage, shortest first.
    fn search(&self) -> Option<usize> {
        let window = &self.recent[self.recent.len().saturating_sub(MIN_REPEATED + MAX_PASSAGE)..];
        let latest = window.len().checked_sub(MIN_REPEATED)?;
        let finder = FinderRev::new(&window[latest..]);
        let copy_before = |start: &usize| finder.rfind(&window[..start + MIN_REPEATED - 1]);
        core::iter::successors(copy_before(&latest), copy_before)
            .take(MAX_CANDIDATES)
            .map(|start| latest - start)
            .find(|&length| self.ends_in_copy(length * MIN_REPEATS, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_whatever_the_size_of_a_delta() {
        let mut detector = LoopDetector::default();
        for size in [1, 7, 300, 1 << 20, 3] {
            detector.repeats(&b"a".repeat(size));
            assert!(detector.recent.capacity() <= 80 << 10);
        }
        assert_eq!(detector.passage(), Some(1));
    }
}
