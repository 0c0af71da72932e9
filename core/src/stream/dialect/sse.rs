//! Server-sent events from a provider that we know nothing about.

use super::{Dialect, Event, Meaning};
use crate::stream::failure;

/// The names by which servers commonly mark an event as a keep-alive.
const KEEP_ALIVES: [&str; 4] = ["ping", "keepalive", "keep-alive", "heartbeat"];

#[derive(Debug, Default)]
pub(super) struct Sse {
    had_content: bool,
}

impl Dialect for Sse {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        if event.is_bare() {
            return Meaning::Unknown;
        }
        if let Some(failed) = failure::reported(event) {
            return failed;
        }
        if event.is_done() {
            return Meaning::Completed;
        }
        if event.data().trim_ascii().is_empty() || KEEP_ALIVES.contains(&event.name()) {
            return Meaning::Life;
        }
        self.had_content = true;
        Meaning::Content
    }

    fn may_close(&self, between_events: bool) -> bool {
        between_events && self.had_content
    }
}
