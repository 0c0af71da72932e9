//! Gemini's Interactions API. Its first version said `content.*` for `step.*`, and
//! `interaction.complete` for `interaction.completed`.

use super::{Dialect, Event, Meaning, words_in};
use crate::stream::failure;
use crate::stream::json::{self, Raw};

/// The statuses of a whole answer. The second awaits a tool's result, and the last two mean that a
/// limit of the request was reached.
const WHOLE: [&str; 4] = ["completed", "requires_action", "incomplete", "budget_exceeded"];

#[derive(Debug, Default)]
pub(super) struct Interactions {
    /// Whether the latest status was that of a whole answer.
    whole: bool,
}

impl Dialect for Interactions {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        if event.is_done() {
            return if self.whole { Meaning::Completed } else { Meaning::Life };
        }
        let names = ["event_type", "delta", "step", "interaction", "object", "status", "error"];
        let Some([kind, delta, step, interaction, object, status, error]) =
            json::members(event.data(), names)
        else {
            return Meaning::Unknown;
        };
        if error.is_set() {
            return failure::of(error);
        }
        let kind = event.kind(kind);
        match kind.split_once('.') {
            Some(("step" | "content", "delta")) => Meaning::of_delta(delta.has_text(), false),
            Some(("step" | "content", "start" | "stop")) => {
                Meaning::of_delta(step.has_text(), true)
            }
            Some(("interaction", stage)) => {
                let [inner, error] = interaction.members(["status", "error"]);
                let status = if inner.is_present() { inner } else { status };
                self.status(status, error, matches!(stage, "completed" | "complete"))
            }
            // A request that did not ask for a stream gets the interaction itself.
            _ if object.text() == "interaction" && status.is_set() => {
                self.status(status, error, event.is_bare())
            }
            _ if kind == "error" => failure::failed(event.data()),
            _ => Meaning::Unknown,
        }
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        words_in(event, ["delta", "step"], take);
    }
}

impl Interactions {
    fn status(&mut self, status: Raw<'_>, error: Raw<'_>, last: bool) -> Meaning {
        self.whole = WHOLE.contains(&&*status.text()) || last && !status.is_present();
        match &*status.text() {
            _ if error.is_set() => failure::of(error),
            "failed" => Meaning::Failed("the interaction failed".into()),
            _ if last && self.whole => Meaning::Completed,
            _ => Meaning::Life,
        }
    }
}
