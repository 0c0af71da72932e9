//! Judges of output, for when not every byte is progress.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Repeats, without_escapes};
use crate::stream::Judge;
use crate::{Ending, Input};

/// A line is judged by this much of its start.
const LONGEST_LINE: usize = 4096;

/// Says what one stream of output proves. The bytes themselves pass through unchanged.
pub trait Filter: Send {
    /// Takes what one read gave.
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

/// Whether a line matches. One that gives no answer is not asked again, and matches nothing.
pub type LinePredicate = Arc<dyn Fn(&[u8]) -> Option<bool> + Send + Sync>;

/// What the lines of a child's output mean.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "it is mostly closures")]
pub struct LineRules {
    /// A line that matches is life. So is an unfinished line, because it may yet match.
    pub ignore: Option<LinePredicate>,
    /// Output that only [repeats](Repeats) is life.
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
    counted: Counted,
    result: Option<Vec<u8>>,
}

/// What one read has shown that is not ignored. Only this is searched for repeats, because an ignored
/// line would seem new, and an unfinished one would be known by the time that it ends.
#[derive(Default)]
struct Counted {
    lines: Vec<u8>,
    has_overlong: bool,
}

impl Lines {
    fn new(rules: LineRules) -> Self {
        let repeats = rules.ignore_repeats.then(Repeats::default);
        let (line, counted) = Default::default();
        Self { rules, repeats, only_repeats: false, line, overlong: None, counted, result: None }
    }

    /// Judges a line, and says whether it is ignored.
    fn ignores(&mut self, line: &[u8]) -> bool {
        if self.rules.done.is_some() {
            let plain = without_escapes(line);
            if matches(&mut self.rules.done, &plain) {
                (self.result, self.rules.done) = (Some(plain), None);
            }
        }
        matches(&mut self.rules.ignore, line)
    }

    /// Judges a line that has ended, and says whether it counts.
    fn counts(&mut self, line: &[u8]) -> bool {
        let counts = !self.ignores(line);
        if counts && self.repeats.is_some() && self.rules.ignore.is_some() {
            self.counted.lines.extend_from_slice(line);
            self.counted.lines.push(b'\n');
        }
        counts
    }

    /// Takes a piece of a line, and says whether that shows progress.
    fn extend(&mut self, piece: &[u8], ended: bool) -> bool {
        let piece = &piece[..piece.len().min(LONGEST_LINE - self.line.len())];
        if ended && self.line.is_empty() {
            return !piece.is_empty() && self.counts(piece);
        }
        let mut line = core::mem::take(&mut self.line);
        line.extend_from_slice(piece);
        if line.len() == LONGEST_LINE && self.overlong.is_none() {
            self.overlong = Some(self.ignores(&line));
        }
        let progress = match self.overlong {
            Some(ignored) => !ignored,
            None => ended && self.counts(&line),
        };
        self.counted.has_overlong |= self.overlong == Some(false);
        if ended {
            line.clear();
            self.overlong = None;
        }
        self.line = line;
        progress
    }
}

fn matches(predicate: &mut Option<LinePredicate>, line: &[u8]) -> bool {
    let answer = predicate.as_ref().and_then(|predicate| predicate(line));
    if answer.is_none() {
        *predicate = None;
    }
    answer == Some(true)
}

impl Filter for Lines {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input)) {
        let (mut progress, awaits_result) =
            (self.rules.ignore.is_none(), self.rules.done.is_some());
        let by_line = !progress;
        if !progress || awaits_result {
            let mut start = 0;
            // A progress bar ends its lines with a carriage return alone.
            for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
                progress |= self.extend(&bytes[start..end], true);
                start = end + 1;
            }
            if start < bytes.len() {
                progress |= self.extend(&bytes[start..], false);
            }
        }
        let Counted { lines, has_overlong } = core::mem::take(&mut self.counted);
        let (compared, is_data) = if by_line { (&lines[..], has_overlong) } else { (bytes, false) };
        let repeated =
            self.repeats.as_mut().is_some_and(|repeats| !(repeats.is_new(compared) || is_data));
        self.only_repeats = repeated || !progress;
        tell(match (progress, repeated) {
            (false, _) => Input::Life,
            (true, true) => Input::RepeatedOutput,
            (true, false) => Input::Output,
        });
        if awaits_result && self.result.is_some() {
            tell(Input::End(Ending::Completed));
        }
    }

    fn finish(&mut self, tell: &mut dyn FnMut(Input)) {
        // The last line needs no newline.
        if self.rules.done.is_some() {
            self.extend(&[], true);
            if self.result.is_some() {
                tell(Input::End(Ending::Completed));
            }
        }
    }

    fn result(&self) -> Option<&[u8]> {
        self.result.as_deref()
    }

    fn only_repeats(&self) -> bool {
        self.only_repeats
    }
}

/// Reads the output as a response stream.
#[derive(Debug)]
pub struct Body {
    judge: Judge,
    started: bool,
}

impl From<Judge> for Body {
    fn from(judge: Judge) -> Self {
        Self { judge, started: false }
    }
}

impl Filter for Body {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input)) {
        if !core::mem::replace(&mut self.started, true) {
            tell(Input::Start);
        }
        self.judge.feed(bytes).into_iter().for_each(tell);
    }

    fn finish(&mut self, tell: &mut dyn FnMut(Input)) {
        if self.judge.ending().is_none() {
            tell(Input::End(self.judge.finish()));
        }
    }

    fn stream(&self) -> Option<&Judge> {
        Some(&self.judge)
    }
}

/// For output that proves nothing, such as a download's progress meter.
#[derive(Debug)]
pub struct Meaningless;

impl Filter for Meaningless {
    fn judge(&mut self, _: &[u8], _: &mut dyn FnMut(Input)) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(pieces: &[&[u8]]) -> Vec<Input> {
        judge_with(false, pieces)
    }

    fn judge_with(ignore_repeats: bool, pieces: &[&[u8]]) -> Vec<Input> {
        let ignore: LinePredicate = Arc::new(|line| Some(line.starts_with(b"retry")));
        let mut lines = Lines::new(LineRules { ignore: Some(ignore), ignore_repeats, done: None });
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
    fn an_ignored_line_does_not_make_a_repeated_one_in_the_same_read_new() {
        let reads: [&[u8]; 4] = [
            b"refused\nretry 1\n",
            b"retry 2\r\nrefused\nre",
            b"try 3\nrefused\n",
            b"retry 4\nup\n",
        ];
        let expected = [Input::Output, Input::RepeatedOutput, Input::RepeatedOutput, Input::Output];
        assert_eq!(judge_with(true, &reads), expected);
    }

    #[test]
    fn a_new_line_is_no_repeat_of_itself_when_its_end_comes_later() {
        assert_eq!(judge_with(true, &[b"built 1", b"\n"]), [Input::Life, Input::Output]);
        let long = [b'.'; LONGEST_LINE];
        assert_eq!(judge_with(true, &[&long, &long, b"\n"]), [Input::Output; 3]);
    }

    #[test]
    fn a_result_without_a_newline_is_found_when_the_stream_closes() {
        let done: LinePredicate = Arc::new(|line| Some(line == b"done"));
        let mut lines = Lines::new(LineRules { done: Some(done), ..LineRules::default() });
        let mut inputs = Vec::new();
        lines.judge(b"done", &mut |input| inputs.push(input));
        (0..2).for_each(|_| lines.finish(&mut |input| inputs.push(input)));
        assert_eq!(inputs, [Input::Output, Input::End(Ending::Completed)]);
    }

    #[test]
    fn an_endless_line_is_judged_by_its_start() {
        let filler = [b'.'; LONGEST_LINE];
        assert_eq!(judge(&[b"retry", &filler, &filler]), [Input::Life; 3]);
        assert_eq!(judge(&[b"x", &filler, b"."]), [Input::Life, Input::Output, Input::Output]);
    }
}
