//! Turning reads of a control channel into owned frames.

use std::hint::black_box;

use bytes::BytesMut;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{Decoder, Encoder, LengthDelimitedCodec};
use unwedge_core::wire::{Channel, Event, EventKind, Frame, Usage};

use crate::Result;
use crate::measure::{Scale, medians, nanos_each};
use crate::table::{Row, Table, Target};

const READ: usize = 16 * 1024;

/// The same frames, as one would declare them for postcard.
#[derive(Serialize, Deserialize)]
enum Message {
    Pong(u32),
    Progress(String),
    Usage(u64, u64),
    Event { kind: u32, text: String, message: Vec<u8>, usage: Option<(u64, u64)> },
}

pub fn run(scale: Scale, table: &mut Table) -> Result {
    compare(scale, table, "Decoding a frame: pongs, progress and usage", |number| {
        match number % 3 {
            0 => (Frame::Pong(number), Message::Pong(number)),
            1 => (Frame::Progress("compiled".into()), Message::Progress("compiled".into())),
            _ => (Frame::Usage(Usage::new(37, number.into())), Message::Usage(37, number.into())),
        }
    })?;
    compare(scale, table, "Decoding a frame: one token of an answer", |_| {
        let (kind, text) = (EventKind::DELTA, " capital".to_owned());
        let frame = Frame::Event(Event::new(kind).with_text(&text));
        (frame, Message::Event { kind: kind.0, text, message: Vec::new(), usage: None })
    })
}

fn compare(
    scale: Scale,
    table: &mut Table,
    work: &str,
    make: fn(u32) -> (Frame, Message),
) -> Result {
    let count = scale.of(200_000);
    let (mut sender, mut our_bytes) = (Channel::new(), Vec::new());
    let (mut codec, mut their_bytes) = (LengthDelimitedCodec::new(), BytesMut::new());
    for (frame, message) in (0..u32::try_from(count)?).map(make) {
        sender.send(&frame)?;
        our_bytes.append(&mut written(&mut sender));
        let body = postcard::to_allocvec(&message).map_err(|error| error.to_string())?;
        codec.encode(bytes::Bytes::from(body), &mut their_bytes)?;
    }

    let ours = || {
        let (mut channel, mut frames) = (Channel::new(), 0);
        for read in our_bytes.chunks(READ) {
            channel.receive(read);
            while let Some(frame) = channel.poll_frame().expect("the frames are valid") {
                black_box(&frame);
                frames += 1;
            }
        }
        assert_eq!(frames, count + 1, "each frame and the Hello");
    };
    let mut theirs = || {
        let (mut buffer, mut frames) = (BytesMut::new(), 0);
        for read in their_bytes.chunks(READ) {
            buffer.extend_from_slice(read);
            while let Some(body) = codec.decode(&mut buffer).expect("the lengths are valid") {
                black_box(&postcard::from_bytes::<Message>(&body).expect("the bodies are valid"));
                frames += 1;
            }
        }
        assert_eq!(frames, count);
    };
    let [[ours], [theirs]] = medians(
        scale.of(21),
        [&mut || nanos_each(count, ours), &mut || nanos_each(count, &mut theirs)],
    )?;
    let beside = Some(("`LengthDelimitedCodec` and postcard", theirs));
    table.add(Row { work, unit: "ns", ours, beside, target: Target::RatioAtMost(1.0) });
    Ok(())
}

/// Takes all that a channel has to write.
pub fn written(channel: &mut Channel) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let pending @ [_, ..] = channel.pending() {
        let length = pending.len();
        bytes.extend_from_slice(pending);
        channel.advance(length);
    }
    bytes
}
