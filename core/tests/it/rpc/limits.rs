//! Which requests fail, and when their server is stuck.

use super::*;

#[test]
fn a_server_is_starting_until_its_first_answer_and_then_idle_for_ever() {
    let mut it = Connection::new(mcp(), Policy::default());
    it.pass(DAY);
    it.client(request(0, "initialize", json!({})));
    it.works = true;
    it.pass(300);
    it.server(answer(0));
    it.works = false;
    it.pass(DAY);
    let healths: Vec<_> =
        it.verdicts.iter().map(|(at, health, _)| (at.as_secs(), *health)).collect();
    assert_eq!(healths, [(0, Health::Starting), (DAY + 300, Health::Idle)]);
    assert_eq!(it.server_gets().len(), 1);
}

#[test]
fn a_computation_that_misses_every_ping_is_left_to_finish() {
    let mut it = open(mcp());
    it.works = true;
    it.client(call(1));
    it.pass(1700);
    assert_eq!(it.health(), Some(Health::Busy));
    it.server(answer(1));
    it.works = false;
    it.pass(DAY);
    assert_eq!((it.client_gets(), it.health()), (vec![answer(1)], Some(Health::Idle)));
}

#[test]
fn silence_fails_the_request_and_only_then_the_server() {
    let mut it = open(mcp());
    it.client(call(1));
    it.pass(125);
    let result = &it.client_gets()[0]["result"];
    assert_eq!(result["isError"], true);
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("the call to the tool `search` made no progress for 120.0s"));
    let sent = json!(["tools/call", "ping", "notifications/cancelled"]);
    assert_eq!((each(&it.server_gets(), "method"), conviction(&it)), (sent, None));
    it.pass(60);
    assert_eq!(failures(&it), [(120, RequestLimit::ProgressTimeout)]);
    assert_eq!((conviction(&it), it.client_gets()), (Some((130, Limit::PongTimeout)), vec![]));
}

#[test]
fn a_late_answer_is_swallowed_and_spares_the_server() {
    let mut it = open(mcp());
    it.client(call(1));
    it.pass(128);
    it.server(answer(1));
    it.pass(DAY);
    assert_eq!((it.client_gets().len(), it.health()), (1, Some(Health::Idle)));
}

#[test]
fn other_calls_and_pongs_cannot_hide_a_hung_one_which_fails_alone() {
    let mut it = open(mcp());
    it.answers_probes = true;
    it.client(request(1, "resources/read", json!({})));
    for id in 2..40 {
        it.client(call(id));
        it.pass(60);
        it.server(answer(id));
    }
    it.pass(DAY);
    assert_eq!((failures(&it), conviction(&it)), (vec![(1800, RequestLimit::BusyLimit)], None));
    let errors: Vec<_> = it.client_gets().into_iter().filter(|it| it["id"] == 1).collect();
    assert_eq!(errors.len(), 1);
    assert_eq!(errors[0]["error"]["code"], 124);
    assert_eq!(errors[0]["error"]["data"], json!({ "unwedge": "busy_limit" }));
}

#[test]
fn only_rising_progress_counts_and_only_for_its_own_request() {
    let mut it = open(mcp());
    let tokens = [1, 2].map(|id| call_with_token(&mut it, id));
    for count in 0..60 {
        it.server(progress(&tokens[0], count));
        it.server(progress(&tokens[1], 1));
        it.answers_probes = true;
        it.pass(60);
    }
    assert_eq!(failures(&it), [(1800, RequestLimit::BusyLimit)]);
    assert_eq!(each(&it.client_gets(), "id"), json!([2]));
}

#[test]
fn each_request_has_a_progress_timeout_of_its_own() {
    let mut it = open(mcp());
    it.client(call(1));
    it.pass(50);
    it.client(call(2));
    it.pass(50);
    it.server(answer(1));
    it.pass(200);
    assert_eq!(failures(&it), [(170, RequestLimit::ProgressTimeout)]);
}

#[test]
fn a_server_is_not_convicted_while_a_request_has_time_left() {
    let mut it = open(mcp());
    it.client(call(1));
    it.pass(60);
    it.client(call(2));
    it.pass(200);
    assert_eq!(failures(&it), [120, 180].map(|at| (at, RequestLimit::ProgressTimeout)));
    assert_eq!(conviction(&it), Some((190, Limit::PongTimeout)));
}

#[test]
fn the_request_timeout_ends_a_call_whatever_its_progress_but_not_a_handshake() {
    let mut it = Connection::new(timed(mcp(), 30), Policy::default());
    it.client(request(0, "initialize", json!({})));
    it.pass(100);
    it.server(answer(0));
    let token = call_with_token(&mut it, 1);
    it.answers_probes = true;
    for count in 0..100 {
        it.server(progress(&token, count));
        it.pass(1);
    }
    assert_eq!((failures(&it), conviction(&it)), (vec![(130, RequestLimit::RequestTimeout)], None));
}

#[test]
fn a_startup_timeout_that_was_given_ends_a_handshake_which_is_never_cancelled() {
    let policy = Policy::builder().startup_timeout(Duration::from_secs(20)).build().unwrap();
    let mut it = Connection::new(mcp(), policy);
    it.pass(100);
    it.client(request(0, "initialize", json!({})));
    it.pass(100);
    assert_eq!(failures(&it), [(120, RequestLimit::StartupTimeout)]);
    assert_eq!((it.server_gets().len(), conviction(&it)), (1, Some((130, Limit::PongTimeout))));
}

#[test]
fn a_server_that_spins_and_never_answers_is_stuck_at_the_busy_limit() {
    let mut it = open(timed(mcp(), 60));
    it.works = true;
    it.client(call(1));
    it.pass(3600);
    assert_eq!(failures(&it), [(60, RequestLimit::RequestTimeout)]);
    assert_eq!(conviction(&it), Some((1800, Limit::BusyLimit)));
}

#[test]
fn time_for_which_the_server_waits_on_the_client_does_not_count() {
    let mut it = open(timed(mcp(), 100));
    it.client(call(1));
    it.pass(40);
    it.server(request(1, "elicitation/create", json!({})));
    it.pass(DAY);
    assert_eq!(it.health(), Some(Health::Idle));
    it.client(answer(1));
    it.pass(65);
    assert_eq!(failures(&it), [(DAY + 100, RequestLimit::RequestTimeout)]);
}

#[test]
fn a_question_excuses_no_server_whose_unread_input_holds_up_the_answer() {
    let mut it = open(mcp());
    it.client(call(1));
    it.server(request(1, "elicitation/create", json!({})));
    it.reads = false;
    it.client(request(2, "tools/call", json!({ "text": "x".repeat(300_000) })));
    it.pass(200);
    assert_eq!(conviction(&it), Some((130, Limit::PongTimeout)));
}

#[test]
fn a_question_for_a_call_that_was_given_up_excuses_no_later_one() {
    let mut it = open(mcp());
    it.client(call(1));
    it.server(request(1, "elicitation/create", json!({})));
    it.client(cancel(1));
    it.answers_probes = true;
    it.client(call(2));
    it.pass(2000);
    assert_eq!(failures(&it), [(1800, RequestLimit::BusyLimit)]);
}

#[test]
fn a_ping_a_cancelled_call_and_one_that_is_meant_to_stay_open_are_not_owed() {
    let mut it = open(timed(mcp(), 200));
    for (id, method) in [(1, "ping"), (2, "subscriptions/listen"), (3, "tasks/result")] {
        it.client(request(id, method, json!({})));
    }
    it.client(call(4));
    it.pass(100);
    it.client(cancel(4));
    it.pass(DAY);
    assert_eq!((it.client_gets(), it.health()), (vec![], Some(Health::Idle)));
}

#[test]
fn a_client_that_gives_up_first_does_not_hide_a_wedged_server() {
    let mut it = open(mcp());
    for id in 1..4 {
        it.client(call(id));
        it.pass(50);
        it.client(cancel(id));
    }
    assert_eq!((failures(&it), conviction(&it)), (vec![], Some((130, Limit::PongTimeout))));
}

#[test]
fn a_server_that_holds_the_client_up_by_not_reading_is_stuck() {
    let mut it = open(Options::new(Protocol::Lsp, 7));
    it.reads = false;
    it.client(notification("textDocument/didOpen", "x".repeat(300_000).into()));
    assert!(!it.proxy.wants_client_bytes());
    it.pass(200);
    assert_eq!(conviction(&it), Some((130, Limit::PongTimeout)));
}

#[test]
fn an_observer_reports_silence_and_fails_nothing() {
    let mut it = open_under(mcp(), Policy::builder().observe_only(true).build().unwrap());
    it.client(call(1));
    it.pass(3600);
    assert_eq!((it.client_gets(), conviction(&it)), (vec![], Some((120, Limit::ProgressTimeout))));
    it.server(answer(1));
    assert_eq!((it.client_gets(), it.health()), (vec![answer(1)], Some(Health::Idle)));
}

#[test]
fn a_language_server_is_probed_cancelled_and_answered_for_in_its_own_words() {
    let mut it = open(Options::new(Protocol::Lsp, 7));
    it.client(request(1, "workspace/symbol", json!({ "workDoneToken": "t" })));
    it.client(request(2, "textDocument/hover", json!({})));
    it.client(notification("$/cancelRequest", json!({ "id": 2 })));
    it.server_gets();
    it.pass(100);
    it.server(notification("$/progress", json!({ "token": "t", "value": { "kind": "report" } })));
    it.pass(200);
    assert_eq!(failures(&it), [(220, RequestLimit::ProgressTimeout)]);
    let sent = each(&it.server_gets(), "method");
    assert_eq!(sent, json!(["$/unwedge/ping", "$/unwedge/ping", "$/cancelRequest"]));
    let codes = each(each(&it.client_gets(), "error").as_array().unwrap(), "code");
    assert_eq!(codes, json!([null, -32803, -32800]));
}

#[test]
fn an_old_server_that_ignores_discovery_lives_once_the_client_has_fallen_back() {
    let mut it = Connection::new(mcp(), Policy::default());
    it.client(request(0, "server/discover", json!({})));
    it.pass(10);
    it.client(request(1, "initialize", json!({})));
    it.server(answer(1));
    it.answers_probes = true;
    it.pass(DAY);
    assert_eq!((it.client_gets(), it.health()), (vec![answer(1)], Some(Health::Idle)));
}
