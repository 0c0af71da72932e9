//! Streams that carry several answers side by side are whole only when each has finished.

/// Which answers have begun and which have finished, one bit each.
///
/// OpenAI allows 128 choices and Gemini fewer. Any beyond that share the last bit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Choices {
    seen: u128,
    finished: u128,
    with_content: u128,
}

impl Choices {
    /// Notes what one event says about the answer at `index`.
    pub(super) fn note(&mut self, index: u64, content: bool, finished: bool) {
        let bit = 1 << index.min(127);
        self.seen |= bit;
        self.with_content |= if content { bit } else { 0 };
        self.finished |= if finished { bit } else { 0 };
    }

    pub(super) fn has_content(self) -> bool {
        self.with_content != 0
    }

    /// Adds one event's news, and says whether an answer has newly finished.
    pub(super) fn absorb(&mut self, event: Self) -> bool {
        let newly_finished = event.finished & !self.finished != 0;
        self.seen |= event.seen;
        // An answer that goes on after its finish reason had not finished.
        self.finished = self.finished & !event.with_content | event.finished;
        newly_finished
    }

    pub(super) fn all_finished(self) -> bool {
        self.seen != 0 && self.seen == self.finished
    }
}
