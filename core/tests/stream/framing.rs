//! The WHATWG rules for server-sent events, and bare JSON beside them.

use std::sync::mpsc::{Sender, channel};

use unwedge_core::stream::{Dialect, Event, Judge, Meaning};

use crate::reading::read;

struct Echo(Sender<String>);

impl Dialect for Echo {
    fn read(&mut self, event: Event<'_>) -> Meaning {
        let name = if event.is_bare() { "bare" } else { event.name() };
        self.0.send(format!("{name}|{}", event.data())).unwrap();
        Meaning::Life
    }
}

#[track_caller]
fn assert_events(body: &str, expected: &[&str]) {
    let body = body.as_bytes();
    let halves = (0..body.len()).map(|at| vec![&body[..at], &body[at..]]);
    for pieces in halves.chain([body.chunks(1).collect()]) {
        let (sender, events) = channel();
        read(Judge::custom(Echo(sender)), pieces.iter().copied());
        assert_eq!(events.iter().collect::<Vec<_>>(), expected, "{pieces:?}");
    }
}

#[test]
fn lines_end_in_lf_cr_or_both() {
    for end in ["\n", "\r", "\r\n"] {
        let body = "event: a\ndata: 1\ndata: 2\n\ndata: é\n\n".replace('\n', end);
        assert_events(&body, &["a|1\n2", "|é"]);
    }
    assert_events("data: 1\n\rdata: 2\r\n\n", &["|1", "|2"]);
}

#[test]
fn one_byte_order_mark_is_dropped() {
    assert_events("\u{feff}data: 1\n\n\u{feff}data: 2\n\n", &["|1"]);
    assert_events("\u{feff}\u{feff}data: 1\n\ndata: 2\n\n", &["|2"]);
    assert_events("\u{fefe}data: 1\n\ndata: 2\n\n", &["|2"]);
}

#[test]
fn only_one_space_after_the_colon_is_dropped() {
    assert_events("data:1\n\ndata:  2 \n\ndata::3\n\n", &["|1", "| 2 ", "|:3"]);
}

#[test]
fn a_field_without_a_colon_is_empty() {
    assert_events("data\n\ndata\ndata\n\n", &["|", "|\n"]);
}

#[test]
fn comments_and_other_fields_are_ignored() {
    let body = ": hi\nid: 1\nretry: 5\nData: x\n data: x\ndatas: x\ndata : x\ndata: 1\n{\n: a\n\n";
    assert_events(body, &["|1"]);
}

#[test]
fn a_name_lasts_for_one_event_and_needs_data() {
    assert_events("event: a\n\ndata: 1\nevent: b\nevent: c\n\ndata: 2\n\n", &["c|1", "|2"]);
}

#[test]
fn an_event_without_its_blank_line_is_dropped() {
    assert_events("data: 1\n\ndata: 2\n", &["|1"]);
}

#[test]
fn bare_objects_end_at_their_closing_brace() {
    let tricky = r#"{"a":"}\"\\","b":[{}]}"#;
    let expected = format!("bare|{tricky}");
    assert_events(&format!("{tricky}\r\n{{}}"), &[&expected, "bare|{}"]);
    assert_events("[{\n \"a\": 1\n}\n,\r\n{}\n]", &["bare|{\n \"a\": 1\n}", "bare|{}"]);
}

#[test]
fn a_broken_object_does_not_swallow_what_follows() {
    for broken in ["{\"a\":", "{\"a\":\"b", "{\"a\":\"b\\", "{[[["] {
        assert_events(&format!("{broken}\n{{}}\n"), &["bare|{}"]);
        assert_events(&format!("{broken}\n\ndata: 1\n\n"), &["|1"]);
    }
}
