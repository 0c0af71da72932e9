//! A wait that is given up loses nothing and keeps nothing.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use crate::harness::*;

struct Task;

impl Wake for Task {
    fn wake(self: Arc<Self>) {}
}

async fn a_cancelled_wait_leaves_the_peer_alone<R: Host>() {
    let peer = start::<R>(command("cat say done", patient()).stdin(Stdin::piped()));
    assert!(within(MOMENT, peer.wait()).await.is_none());
    peer.close_stdin();
    let (first, second) = zip(peer.wait(), ended(&peer.clone())).await;
    assert!(first.success() && second.success());
    assert_eq!(peer.wait().await.stdout().text(), "done\n");
}

async fn a_cancelled_wait_lets_go_of_its_task<R: Host>() {
    let (peer, task) = (start::<R>(command("hang", patient())), Arc::new(Task));
    {
        let waker = Waker::from(task.clone());
        assert!(pin!(peer.wait()).poll(&mut Context::from_waker(&waker)).is_pending());
    }
    assert_eq!(Arc::strong_count(&task), 1);
}

async fn cancelled_accepts_and_drains_let_go_of_their_tasks<R: Host>() {
    let supervisor = supervisor::<R>();
    let peer = supervisor.spawn(command("cat hang", patient()).stdin(Stdin::piped())).unwrap();
    let mut acceptor = supervisor.listen(listener().0, &Policy::default()).unwrap();
    let tasks: Vec<_> = (0..100).map(|_| Arc::new(Task)).collect();
    let held = || tasks.iter().filter(|task| Arc::strong_count(task) > 1).count();
    for waker in tasks.iter().cloned().map(Waker::from) {
        assert!(pin!(acceptor.accept()).poll(&mut Context::from_waker(&waker)).is_pending());
    }
    assert!(held() <= 2, "{} are held", held());
    drop(acceptor);
    for waker in tasks.iter().cloned().map(Waker::from) {
        let drain = pin!(supervisor.drain(10 * PATIENCE));
        assert!(drain.poll(&mut Context::from_waker(&waker)).is_pending());
    }
    until("no task is held", || held() == 0).await;
    peer.kill();
    ended(&peer).await;
}

async fn cancelled_sends_and_reads_neither_lose_nor_repeat_a_message<R: Host>() {
    const INSTANT: Duration = Duration::from_micros(50);
    let peer = start::<R>(controlled("worker serve", patient()));
    let messages: Vec<Bytes> = (0..100).map(|n| vec![n; 40_000].into()).collect();
    let sending = async {
        for message in &messages {
            while within(INSTANT, peer.assign(message.clone())).await.is_none() {}
        }
    };
    let reading = async {
        let (mut events, mut echoes) = (peer.events(), Vec::new());
        while echoes.len() < messages.len() {
            if let Some(Event::Message(echo)) = within(INSTANT, events.next()).await.flatten() {
                echoes.push(echo);
            }
        }
        echoes
    };
    assert!(zip(reading, sending).await.0 == messages);
}

everywhere!(
    a_cancelled_wait_leaves_the_peer_alone,
    a_cancelled_wait_lets_go_of_its_task,
    cancelled_accepts_and_drains_let_go_of_their_tasks,
    cancelled_sends_and_reads_neither_lose_nor_repeat_a_message,
);
