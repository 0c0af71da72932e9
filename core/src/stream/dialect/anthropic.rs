//! Anthropic's Messages API.

use serde::Deserialize;

use super::{Dialect, Event, Meaning, Peak};
use crate::stream::json::{self, Raw};

#[derive(Debug, Default)]
pub(super) struct Anthropic {
    usage: Peak,
    stopped: bool,
}

impl Dialect for Anthropic {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let Some(body) = json::object::<Body<'_>>(event.data()) else {
            return Meaning::Unknown;
        };
        match event.kind(&body.r#type.text()) {
            "content_block_delta" => Meaning::of_delta(body.delta.has_text(), false),
            "content_block_start" => Meaning::of_delta(body.content_block.has_text(), true),
            "content_block_stop" => Meaning::Progress,
            "message_delta" => {
                let usage: Usage<'_> = json::object(body.usage.json()).unwrap_or_default();
                let stops = body.delta.has_text() && !core::mem::replace(&mut self.stopped, true);
                Meaning::of_delta(false, stops | self.usage.grows_to(usage.output_tokens.count()))
            }
            "message_stop" => Meaning::Completed,
            // A request that did not ask for a stream gets the message itself.
            "message" if event.is_bare() && body.stop_reason.is_set() => Meaning::Completed,
            "message_start" | "ping" => Meaning::Life,
            _ => Meaning::Unknown,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    r#type: Raw<'a>,
    delta: Raw<'a>,
    content_block: Raw<'a>,
    usage: Raw<'a>,
    stop_reason: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Usage<'a> {
    output_tokens: Raw<'a>,
}
