//! One client, and one server after another.

use unwedge_core::rpc::MAX_HELD_SIZE;

use super::*;

/// Starts the next server, answers what it is greeted with, and returns that.
fn restart(it: &mut Connection) -> Value {
    it.server_gets();
    it.start();
    let [greeting] = it.server_gets().try_into().expect("one request, and nothing else yet");
    it.server(answer(greeting["id"].clone()));
    greeting
}

#[test]
fn each_request_in_flight_is_answered_once_and_never_sent_again() {
    let mut it = open(restarting());
    it.client(call(1));
    it.client(request(2, "subscriptions/listen", json!({})));
    it.crash();
    let answers = it.client_gets();
    assert_eq!(each(&answers, "id"), json!([1, 2]));
    assert_eq!(answers[0]["result"]["content"][0]["text"], GONE);
    assert_eq!(answers[1]["error"]["message"], GONE);
    restart(&mut it);
    assert_eq!(each(&it.server_gets(), "method"), json!(["notifications/initialized"]));
    assert_eq!((it.client_gets(), it.health()), (vec![], Some(Health::Idle)));
}

#[test]
fn the_handshake_is_replayed_before_the_requests_that_were_held() {
    let mut it = open(restarting());
    it.crash();
    (1..4).for_each(|id| it.client(call(id)));
    it.client(cancel(2));
    let greeting = restart(&mut it);
    assert_eq!(greeting["method"], "initialize");
    assert_eq!(greeting["params"], json!({ "protocolVersion": "2025-11-25" }));
    assert_eq!((each(&it.server_gets(), "id"), it.client_gets()), (json!([null, 1, 3]), vec![]));
}

#[test]
fn a_client_of_the_new_era_has_its_server_greeted_probed_and_answered_for_in_that_era() {
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    let mut it = Connection::new(restarting(), Policy::default());
    it.client(request(0, "server/discover", json!({ "_meta": meta })));
    it.server(answer(0));
    it.client(request(1, "tools/call", json!({ "_meta": meta })));
    it.pass(200);
    assert_eq!(it.server_gets()[2]["method"], "server/discover");
    assert_eq!(it.client_gets()[1]["result"]["resultType"], "complete");
    let greeting = restart(&mut it);
    assert_eq!(greeting["method"], "server/discover");
    assert_eq!((&greeting["params"]["_meta"], it.server_gets()), (&meta, vec![]));
}

#[test]
fn a_call_that_follows_a_failure_is_kept_for_the_next_server() {
    let mut it = open(restarting());
    it.client(call(1));
    it.pass(121);
    it.client(call(2));
    it.pass(20);
    restart(&mut it);
    assert_eq!(each(&it.client_gets(), "id"), json!([1]));
    assert_eq!(each(&it.server_gets(), "id"), json!([null, 2]));
}

#[test]
fn a_server_in_doubt_gets_what_was_held_when_it_answers_or_after_three_pong_timeouts() {
    for answers in [true, false] {
        let mut it = open(timed(restarting(), 60));
        it.works = true;
        it.client(call(1));
        it.pass(61);
        it.server_gets();
        it.client(call(2));
        it.pass(28);
        assert_eq!(it.server_gets(), [Value::Null; 0]);
        if answers {
            it.server(answer(1))
        } else {
            it.pass(2)
        }
        assert_eq!(each(&it.server_gets(), "id"), json!([2]));
    }
}

#[test]
fn no_request_waits_through_more_than_one_start() {
    for hangs in [true, false] {
        let mut it = open(restarting());
        it.crash();
        it.client(call(1));
        it.start();
        if hangs {
            it.pass(121)
        } else {
            it.crash()
        }
        let text = it.client_gets()[0]["result"]["content"][0]["text"].to_string();
        assert!(text.contains("was not sent to any server"), "{text}");
    }
}

#[test]
fn a_server_that_refuses_the_handshake_gets_no_request_and_is_removed() {
    let mut it = open(restarting());
    it.crash();
    it.client(call(1));
    it.start();
    let id = it.server_gets()[0]["id"].clone();
    it.server(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": 1, "message": "locked" } }));
    let text = it.client_gets()[0]["result"]["content"][0]["text"].to_string();
    assert!(text.contains("refused") && text.contains("was not sent to any server"), "{text}");
    assert_eq!((it.server_gets(), it.health()), (vec![], None));
    it.client(call(2));
    restart(&mut it);
    assert_eq!(each(&it.server_gets(), "id"), json!([null, 2]));
}

#[test]
fn a_server_of_the_new_era_need_not_know_discovery() {
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    let mut it = Connection::new(restarting(), Policy::default());
    it.client(request(1, "tools/call", json!({ "_meta": meta })));
    it.server(answer(1));
    it.crash();
    it.client(call(2));
    it.start();
    let id = it.server_gets().pop().unwrap()["id"].clone();
    it.server(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "" } }));
    assert_eq!(each(&it.server_gets(), "id"), json!([2]));
}

#[test]
fn the_cancellation_of_a_request_in_a_held_batch_follows_it() {
    let mut it = open(restarting());
    it.crash();
    it.client(json!([call(1)]));
    it.client(cancel(1));
    restart(&mut it);
    assert_eq!(it.server_gets()[1..], [call(1), cancel(1)]);
}

#[test]
fn what_is_held_is_bounded() {
    let mut it = open(restarting());
    it.crash();
    let (message, mut sent) = (frame(Protocol::Mcp, &" ".repeat(1 << 20)), 0);
    while it.proxy.wants_client_bytes() {
        it.client_bytes(&message);
        sent += message.len();
        assert!(sent < MAX_HELD_SIZE + 2 * message.len());
    }
}

#[test]
fn a_reply_to_a_dead_server_never_reaches_the_next_which_uses_the_same_id() {
    let mut it = open(restarting());
    it.server(request(0, "roots/list", json!({})));
    it.crash();
    assert_eq!(it.client_gets()[1]["params"]["requestId"], 0);
    restart(&mut it);
    it.server_gets();
    it.server(request(0, "sampling/createMessage", json!({})));
    let alias = it.client_gets()[0]["id"].clone();
    it.client(answer(0));
    assert_eq!(it.server_gets(), [Value::Null; 0]);
    it.client(answer(alias));
    assert_eq!(it.server_gets(), [answer(0)]);
}

#[test]
fn half_a_line_from_a_dying_server_does_not_spoil_our_answer() {
    let mut it = open(restarting());
    it.client(call(1));
    it.server_bytes(br#"{"jsonrpc":"2.0","id":1,"resu"#);
    it.crash();
    let text = String::from_utf8(it.to_client).unwrap();
    let ours: Value = serde_json::from_str(text.lines().nth(1).unwrap()).unwrap();
    assert_eq!(ours["id"], 1);
}

#[test]
fn half_a_frame_from_a_dying_language_server_gives_way_to_our_answer() {
    let mut it = open(Options::new(Protocol::Lsp, 7));
    it.client(request(1, "textDocument/hover", json!({})));
    it.client(notification("$/cancelRequest", json!({ "id": 1 })));
    it.server_bytes(b"Content-Length: 500\r\n\r\n{");
    it.crash();
    assert_eq!(each(&it.client_gets(), "id"), json!([1]));
}
