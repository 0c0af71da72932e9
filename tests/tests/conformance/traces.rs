//! Verdicts, steps and outcomes are `tracing` events.

use std::fmt::{Debug, Write};
use std::sync::Mutex;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Metadata, Subscriber};

use crate::harness::*;

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Keeps each of our events as a line.
struct Lines;

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("unwedge")
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").unwrap()
        });
        LINES.lock().unwrap().push(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        unreachable!("no span is enabled")
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

async fn a_removal_is_traced_from_verdict_to_outcome<R: Host>() {
    tracing::subscriber::set_global_default(Lines).unwrap();
    let child = start::<R>(command("hang", watchful()));
    ended(&child).await;
    let (connection, raw) = Raw::attach(&supervisor::<R>(), patient(), b"");
    connection.kill();
    ended(&connection).await;

    let pid = format!("pid={}", child.pid().unwrap());
    let address = format!("address={}", raw.0.local_addr().unwrap());
    let lines = LINES.lock().unwrap();
    let mut rest = lines.iter();
    for words in [
        ["DEBUG message=verdict", &pid, "health=healthy"],
        ["WARN message=verdict", &pid, "health=stuck limit="],
        ["INFO message=step", &pid, "step=terminate signalled=1"],
        ["DEBUG message=outcome", &pid, "cause=stuck"],
        ["INFO message=step", &address, "step=kill"],
    ] {
        let found = rest.any(|line| words.iter().all(|word| line.contains(word)));
        assert!(found, "{words:?} is not next in {lines:#?}");
    }
}

everywhere!(a_removal_is_traced_from_verdict_to_outcome);
