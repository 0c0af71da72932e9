//! Judges of output, for when not every byte is progress.

use std::sync::Arc;

use unwedge_core::output::{Repeats, without_escapes};
use unwedge_core::stream::Judge;
use unwedge_core::{Ending, Input};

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

    /// The line that was the child's result, if one was.
    fn result(&self) -> Option<&[u8]> {
        None
    }

    /// Whether the latest output repeated earlier output, or was of a kind that is ignored.
    fn only_repeats(&self) -> bool {
        false
    }
}

pub(crate) type LinePredicate = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// What the lines of a child's output mean.
#[derive(Clone, Default)]
pub(crate) struct LineRules {
    /// A line that matches is life. So is an unfinished line, because it may yet match.
    pub ignore: Option<LinePredicate>,
    pub ignore_repeats: bool,
    /// A line that matches is the child's result.
    pub done: Option<LinePredicate>,
}

impl LineRules {
    /// `None` if every byte is progress and none is more.
    pub fn filter(&self) -> Option<Box<dyn Filter>> {
        let needed = self.ignore.is_some() || self.ignore_repeats || self.done.is_some();
        needed.then(|| Box::new(Lines::new(self.clone())) as _)
    }
}

struct Lines {
    rules: LineRules,
    repeats: Option<Repeats>,
    only_repeats: bool,
    line: Vec<u8>,
    /// Whether the line is ignored, once it has grown too long to keep.
    overlong: Option<bool>,
    result: Option<Vec<u8>>,
}

impl Lines {
    fn new(rules: LineRules) -> Self {
        let repeats = rules.ignore_repeats.then(Repeats::default);
        Self { rules, repeats, only_repeats: false, line: Vec::new(), overlong: None, result: None }
    }

    /// Judges the line, and says whether it is ignored.
    fn ignores_line(&mut self) -> bool {
        if self.rules.done.is_some() {
            let plain = without_escapes(&self.line);
            if matches(&mut self.rules.done, "the predicate of done_when", &plain) {
                (self.result, self.rules.done) = (Some(plain), None);
            }
        }
        matches(&mut self.rules.ignore, "the predicate of ignore_output", &self.line)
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

/// A predicate that panics is dropped. No line matches it then, which kills nobody.
fn matches(predicate: &mut Option<LinePredicate>, what: &str, line: &[u8]) -> bool {
    let matched = predicate.as_ref().map(|predicate| crate::contain(what, || predicate(line)));
    matched.is_some_and(|matched| matched.inspect_err(|_| *predicate = None).unwrap_or(false))
}

impl Filter for Lines {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input)) {
        // A progress bar ends its lines with a carriage return alone.
        let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let (mut progress, awaits_result) =
            (self.rules.ignore.is_none(), self.rules.done.is_some());
        if !progress || awaits_result {
            for piece in bytes.split_inclusive(is_end) {
                let ended = piece.last().is_some_and(is_end);
                progress |= self.extend(&piece[..piece.len() - usize::from(ended)], ended);
            }
        }
        let repeated = self.repeats.as_mut().is_some_and(|repeats| !repeats.is_new(bytes));
        self.only_repeats = repeated || !progress;
        tell(if self.only_repeats { Input::Life } else { Input::Output });
        if awaits_result && self.result.is_some() {
            tell(Input::End(Ending::Completed));
        }
    }

    fn result(&self) -> Option<&[u8]> {
        self.result.as_deref()
    }

    fn only_repeats(&self) -> bool {
        self.only_repeats
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(pieces: &[&[u8]]) -> Vec<Input> {
        let ignore: LinePredicate = Arc::new(|line| line.starts_with(b"retry"));
        let mut lines = Lines::new(LineRules { ignore: Some(ignore), ..LineRules::default() });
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
