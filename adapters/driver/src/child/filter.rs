//! Judges of output, for when not every byte is progress.

use std::sync::Arc;

use unwedge_core::Input;
use unwedge_core::stream::Judge;

/// A line is judged by this much of its start.
const LONGEST_LINE: usize = 4096;

/// Says what one stream of output proves. The bytes themselves pass through unchanged.
pub(crate) trait Filter: Send {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input));

    /// The stream has closed. This may be said more than once.
    fn finish(&mut self, _tell: &mut dyn FnMut(Input)) {}

    /// What it has read, if it reads a response stream.
    fn stream(&self) -> Option<&Judge> {
        None
    }
}

pub(crate) type LinePredicate = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// Counts a line as life if it matches, and as progress if not. An unfinished line is life,
/// because it may yet match.
pub(crate) struct Lines {
    ignore: LinePredicate,
    line: Vec<u8>,
    /// Whether the line is ignored, once it has grown too long to keep.
    overlong: Option<bool>,
}

impl Lines {
    pub fn new(ignore: LinePredicate) -> Self {
        Self { ignore, line: Vec::new(), overlong: None }
    }

    /// A predicate that panics is dropped. Every line is then progress, which kills nobody.
    fn ignores_line(&mut self) -> bool {
        crate::contain("the predicate of ignore_output", || (self.ignore)(&self.line))
            .inspect_err(|_| self.ignore = Arc::new(|_| false))
            .unwrap_or(false)
    }

    /// Takes a piece of a line, and says whether that shows progress.
    fn extend(&mut self, piece: &[u8], ended: bool) -> bool {
        self.line.extend(piece.iter().take(LONGEST_LINE - self.line.len()));
        if self.line.len() == LONGEST_LINE && self.overlong.is_none() {
            self.overlong = Some(self.ignores_line());
        }
        let progress = match self.overlong {
            Some(ignored) => !ignored,
            None => ended && !self.line.is_empty() && !self.ignores_line(),
        };
        if ended {
            self.line.clear();
            self.overlong = None;
        }
        progress
    }
}

impl Filter for Lines {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input)) {
        // A progress bar ends its lines with a carriage return alone.
        let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let mut progress = false;
        for piece in bytes.split_inclusive(is_end) {
            let ended = piece.last().is_some_and(is_end);
            progress |= self.extend(&piece[..piece.len() - usize::from(ended)], ended);
        }
        tell(if progress { Input::Output } else { Input::Life });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(pieces: &[&[u8]]) -> Vec<Input> {
        let mut lines = Lines::new(Arc::new(|line| line.starts_with(b"retry")));
        let mut inputs = Vec::new();
        pieces.iter().for_each(|piece| lines.judge(piece, &mut |input| inputs.push(input)));
        inputs
    }

    #[test]
    fn a_matching_line_is_life_however_it_is_split_or_ended() {
        assert_eq!(judge(&[b"re", b"trying\r", b"\nretry\n\n"]), [Input::Life; 3]);
    }

    #[test]
    fn any_other_line_is_progress_once_it_ends() {
        assert_eq!(judge(&[b"retry\nbu", b"ilt\nretry\n"]), [Input::Life, Input::Output]);
    }

    #[test]
    fn an_endless_line_is_judged_by_its_start() {
        let filler = [b'.'; LONGEST_LINE];
        assert_eq!(judge(&[b"retry", &filler, &filler]), [Input::Life; 3]);
        assert_eq!(judge(&[b"x", &filler, b"."]), [Input::Life, Input::Output, Input::Output]);
    }
}
