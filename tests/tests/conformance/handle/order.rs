//! Events come in the order of their causes, and requests apply in the order that they were made.

use crate::harness::*;

async fn a_verdict_comes_between_the_messages_around_its_cause<R: Host>() {
    let (message, idle, progress) =
        (|text| envelope(12, text), envelope(10, b""), envelope(6, b"\0"));
    let frames = [HELLO.into(), message(b"a"), idle, message(b"b"), progress, message(b"c")];
    let (peer, raw) = Raw::attach(&supervisor::<R>(), patient(), &frames.concat());
    raw.send(&envelope(9, b"\0\0"));
    raw.shut_down();
    let (mut events, mut seen) = (peer.events(), Vec::new());
    while let Some(event) = events.next().await {
        match event {
            Event::Verdict { verdict, .. } => seen.push(verdict.health.to_string()),
            Event::Message(text) => seen.push(String::from_utf8_lossy(&text).into()),
            _ => {}
        }
    }
    assert_eq!(seen, ["starting", "healthy", "a", "idle", "b", "healthy", "c"]);
}

async fn a_stop_beside_a_drain_leaves_the_child_its_grace<R: Host>() {
    for stop_first in [true, false] {
        let supervisor = supervisor::<R>();
        let child = command("block TERM say up await TERM sleep 0.2 exit 5", patient());
        let peer = supervisor.spawn(child.stdout(Output::stream())).unwrap();
        let mut events = peer.events();
        while !matches!(events.next().await.unwrap(), Event::Stdout(_)) {}
        if stop_first {
            peer.stop();
        }
        let drain = supervisor.drain(PATIENCE);
        if !stop_first {
            peer.stop();
        }
        drain.await;
        assert_eq!(ended(&peer).await.exit(), Some(Exit::Code(5)));
    }
}

everywhere!(
    a_verdict_comes_between_the_messages_around_its_cause,
    a_stop_beside_a_drain_leaves_the_child_its_grace,
);
