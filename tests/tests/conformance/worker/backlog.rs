//! A worker's progress is heard, however much it has still to send.

use crate::harness::*;

async fn reports_behind_a_long_message_are_merged_and_not_dropped<R: Host>() {
    let (ours, raw) = Raw::pair::<R>();
    raw.send(HELLO);
    let worker = Worker::<R>::connect(ours).unwrap();
    worker.send(noise(15 << 20)).await.unwrap();
    (0..1000).for_each(|_| worker.progress("part"));
    worker.idle();
    worker.progress("the next job");

    let (finished, (mut frames, _)) = zip(worker.finish(Ending::Completed, ""), raw.heard()).await;
    finished.unwrap();
    frames.retain(|frame| matches!(frame, Frame::Progress(_) | Frame::Idle));
    let bare = || Frame::Progress(String::new());
    assert_eq!(frames, [bare(), Frame::Idle, bare()]);
}

everywhere!(reports_behind_a_long_message_are_merged_and_not_dropped);
