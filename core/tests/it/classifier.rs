//! What each frame counts as.

use std::time::Duration;

use bytes::Bytes;
use unwedge_core::wire::{Event, EventKind, Frame, Hello, Response, Usage};
use unwedge_core::{Activity, Ending, Input};

const USAGE: Usage = Usage::new(5, 7);

/// An event of this kind: bare, then with text, a message, usage, and both text and usage.
fn counts_as(kind: EventKind) -> [(Activity, Option<Input>); 5] {
    let bare = || Event::new(kind);
    let text = || bare().with_text(" ");
    [bare(), text(), bare().with_message("{}"), bare().with_usage(USAGE), text().with_usage(USAGE)]
        .map(Frame::Event)
        .map(|frame| (frame.activity(), frame.input()))
}

fn terminal(ending: Ending) -> (Activity, Option<Input>) {
    (Activity::Terminal(ending), Some(Input::End(ending)))
}

const LIFE: (Activity, Option<Input>) = (Activity::None, Some(Input::Life));
const PROGRESS: (Activity, Option<Input>) = (Activity::Progress, Some(Input::Progress));
const COUNT: (Activity, Option<Input>) = (Activity::Progress, Some(Input::Usage(12)));

#[test]
fn start_and_terminal_events_are_so_whatever_their_payload() {
    assert_eq!(counts_as(EventKind::START), [(Activity::Start, Some(Input::Start)); 5]);
    assert_eq!(counts_as(EventKind::COMPLETE), [terminal(Ending::Completed); 5]);
    assert_eq!(counts_as(EventKind::ERROR), [terminal(Ending::Failed); 5]);
    assert_eq!(counts_as(EventKind::CANCELLED), [terminal(Ending::Cancelled); 5]);
}

#[test]
fn a_delta_is_progress_if_it_has_text_a_message_or_usage() {
    for kind in [EventKind::DELTA, EventKind::REASONING_DELTA] {
        assert_eq!(counts_as(kind), [LIFE, PROGRESS, PROGRESS, COUNT, PROGRESS]);
    }
}

#[test]
fn any_other_event_is_never_progress() {
    for kind in [6, 1024, u32::MAX] {
        assert_eq!(counts_as(EventKind(kind)), [LIFE; 5]);
    }
}

#[test]
fn every_other_frame() {
    let (empty, some, span) = (Bytes::new, || Bytes::from("x"), Duration::from_secs(1));
    for (frame, expected) in [
        (Frame::TunnelStart(Response::new(500)), (Activity::Progress, Some(Input::Start))),
        (Frame::TunnelBody(some()), PROGRESS),
        (Frame::TunnelBody(empty()), LIFE),
        (Frame::TunnelUsage(USAGE), COUNT),
        (Frame::TunnelEnd(empty()), terminal(Ending::Completed)),
        (Frame::TunnelEnd(some()), terminal(Ending::Completed)),
        (Frame::TunnelError(empty()), terminal(Ending::Failed)),
        (Frame::TunnelError(some()), terminal(Ending::Failed)),
        (Frame::Progress(String::new()), PROGRESS),
        (Frame::Usage(USAGE), COUNT),
        (Frame::Usage(Usage::new(u64::MAX, 13)), COUNT),
        (Frame::Result(Ending::Truncated, some()), terminal(Ending::Truncated)),
        (Frame::Message(some()), LIFE),
        (Frame::Hello(Hello::default()), (Activity::None, Some(Input::Ready))),
        (Frame::Pong(3), (Activity::None, Some(Input::Pong(3)))),
        (Frame::Idle, (Activity::None, Some(Input::Idle))),
        (Frame::Wait(span), (Activity::None, Some(Input::Wait(span)))),
        (Frame::Ping(3), (Activity::None, None)),
        (Frame::Cancel, (Activity::None, None)),
        (Frame::Refuse(String::new()), (Activity::None, None)),
    ] {
        assert_eq!((frame.activity(), frame.input()), expected, "{frame:?}");
    }
}
