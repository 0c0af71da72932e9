//! A child's stdout as a response stream.

use unwedge_core::Input;
use unwedge_core::stream::Judge;

use crate::Command;
use crate::peers::child::stdio::filter::Filter;

impl Command {
    /// Judges it by its stdout alone, read as a model's stream in this dialect.
    ///
    /// Its first byte ends Starting, and a terminal event is its result. On a stall comes
    /// [`Event::Probe`](crate::Event::Probe), and [`Outcome::stream`](crate::Outcome::stream) says
    /// how the stream ended.
    pub fn dialect(self, dialect: impl Into<Judge>) -> Self {
        let body = Body { judge: dialect.into(), started: false };
        Self { stream_filter: Some(Box::new(body)), ..self }
    }
}

struct Body {
    judge: Judge,
    started: bool,
}

impl Filter for Body {
    fn judge(&mut self, bytes: &[u8], tell: &mut dyn FnMut(Input)) {
        if !std::mem::replace(&mut self.started, true) {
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
