//! Telling which events of an openai-chat stream carry some of the answer.

use std::convert::Infallible;

use eventsource_stream::Eventsource;
use futures_lite::stream;
use serde_json::Value;
use unwedge_core::stream::{BuiltIn, Judge};
use unwedge_core::{Ending, Input};

use crate::Result;
use crate::measure::{Scale, medians, nanos_each};
use crate::table::{Row, Table, Target};

/// A response that was recorded from llama.cpp's server.
const RECORDING: &str = include_str!("../../core/tests/stream/recordings/chat.sse");

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let count = scale.of(20_000);
    let deltas = RECORDING.split_inclusive("\n\n").filter(|event| event.contains(r#""content":""#));
    // An event to a piece, as a server flushes them.
    let pieces: Vec<_> = deltas.cycle().take(count).chain(["data: [DONE]\n\n"]).collect();

    let ours = || {
        let mut judge = Judge::new(BuiltIn::OpenAiChat);
        let inputs = pieces.iter().map(|piece| judge.feed(piece.as_bytes()));
        assert_eq!(inputs.filter(|input| *input == Some(Input::Progress)).count(), count);
        assert_eq!(judge.ending(), Some(Ending::Completed));
    };
    let theirs = || {
        let events = stream::iter(pieces.iter().map(Ok::<_, Infallible>)).eventsource();
        let data = stream::block_on(events).map(|event| event.expect("the events are valid").data);
        let with_content = data.take_while(|data| data != "[DONE]").filter(|data| {
            let chunk: Value = serde_json::from_str(data).expect("the events are JSON");
            chunk["choices"][0]["delta"]["content"].as_str().is_some_and(|text| !text.is_empty())
        });
        assert_eq!(with_content.count(), count);
    };
    let [[ours], [theirs]] = medians(
        scale.of(21),
        [&mut || nanos_each(count, ours), &mut || nanos_each(count, theirs)],
    )?;
    table.add(Row {
        work: "Judging an openai-chat stream",
        unit: "k events/s",
        ours: 1e6 / ours,
        beside: Some(("eventsource-stream and `serde_json::Value`", 1e6 / theirs)),
        target: Target::RatioAtLeast(3.0),
    });
    Ok(())
}
