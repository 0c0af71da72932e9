//! Bodies from a real server give their endings however they are split.

use unwedge_core::Ending;
use unwedge_core::stream::BuiltIn;

use crate::reading::{at_every_split, read};

const WHOLE: [(BuiltIn, &str, &str); 3] = [
    (BuiltIn::OpenAiChat, include_str!("recordings/chat.sse"), r#""finish_reason":"stop""#),
    (BuiltIn::Anthropic, include_str!("recordings/messages.sse"), "event: message_stop"),
    (
        BuiltIn::OpenAiResponses,
        include_str!("recordings/responses.sse"),
        "event: response.completed",
    ),
];

#[test]
fn whole_answers_complete_at_their_terminal_event() {
    for (dialect, body, _) in WHOLE {
        for dialect in [dialect, BuiltIn::Auto] {
            let reading = at_every_split(dialect, body);
            assert_eq!(reading.ending, Ending::Completed, "{dialect}");
            assert!(reading.terminal && reading.had_content, "{dialect}");
        }
    }
}

#[test]
fn a_killed_server_leaves_a_truncated_answer() {
    for dialect in [BuiltIn::OpenAiChat, BuiltIn::Auto] {
        let reading = at_every_split(dialect, include_str!("recordings/chat-server-killed.sse"));
        assert_eq!((reading.ending, reading.had_content), (Ending::Truncated, true));
    }
}

#[test]
fn a_body_cut_before_its_finish_or_inside_an_event_is_truncated() {
    for (dialect, body, finish) in WHOLE {
        let finish = body.find(finish).unwrap();
        let whole_from = finish + body[finish..].find("\n\n").unwrap() + 2;
        for cut in 0..=body.len() {
            let only_line_endings_lost =
                body[..cut].ends_with('\n') || body[cut..].starts_with('\n');
            let whole = cut >= whole_from && only_line_endings_lost;
            let expected = if whole { Ending::Completed } else { Ending::Truncated };
            let reading = read(dialect.into(), [&body.as_bytes()[..cut]]);
            assert_eq!(reading.ending, expected, "{dialect} cut at {cut}");
        }
    }
}
