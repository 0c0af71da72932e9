//! Anthropic's Messages API.

use super::{Dialect, Event, Meaning, Peak, words_in};
use crate::stream::json;

#[derive(Debug, Default)]
pub(super) struct Anthropic {
    usage: Peak,
    stopped: bool,
}

impl Dialect for Anthropic {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let names = ["type", "delta", "content_block", "usage", "stop_reason"];
        let Some([kind, delta, block, usage, reason]) = json::members(event.data(), names) else {
            return Meaning::Unknown;
        };
        match &*event.kind(kind) {
            "content_block_delta" if delta.has_text() => Meaning::Content,
            "content_block_start" if block.has_text() => Meaning::Content,
            "content_block_start" | "content_block_stop" => Meaning::Progress,
            "message_delta" => {
                let stops = delta.has_text() && !core::mem::replace(&mut self.stopped, true);
                let grows = self.usage.grows_to(usage.members(["output_tokens"])[0].count());
                if stops || grows { Meaning::Progress } else { Meaning::Life }
            }
            "message_stop" => Meaning::Completed,
            // A request that did not ask for a stream gets the message itself.
            "message" if event.is_bare() && reason.is_set() => Meaning::Completed,
            "message_start" | "content_block_delta" | "ping" => Meaning::Life,
            _ => Meaning::Unknown,
        }
    }

    fn content_text(&self, event: Event<'_>, take: &mut dyn FnMut(&str)) {
        words_in(event, ["delta", "content_block"], take);
    }
}
