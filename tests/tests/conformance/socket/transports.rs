//! One conversation, over each kind of stream.

use std::os::unix::net::UnixStream;

use runtime::Transport;

use crate::harness::*;

async fn converse<R: Host>(ours: impl Transport<R>, theirs: impl Transport<R>) {
    let peer = supervisor::<R>().attach(ours, &watchful().build().unwrap()).unwrap();
    let (worker, job) = (Worker::<R>::connect(theirs).unwrap(), noise(300_000));
    let working = async {
        worker.send(worker.next_job().await.unwrap()).await.unwrap();
        // Only pongs can carry it past the limit.
        until_health(&peer, Health::Busy).await;
        sleep(LIMIT).await;
        peer.stop();
        assert_eq!(worker.cancelled().await, CancelReason::Requested);
        worker.finish(Ending::Cancelled, "stopped").await.unwrap();
    };
    peer.assign(job.clone()).await.unwrap();
    let (Story { steps, others, outcome, .. }, ()) = zip(follow(&peer), working).await;
    assert!(matches!(&others[..], [Event::Progress(_), Event::Message(echo), _] if *echo == job));
    assert_eq!((steps, outcome.cause()), (vec![Step::Cancel], Cause::Cancelled));
    assert_eq!(outcome.result().unwrap(), "stopped");
}

async fn tcp<R: Host>() {
    let (ours, Raw(theirs)) = Raw::pair::<R>();
    theirs.set_nonblocking(true).unwrap();
    converse::<R>(ours, R::tcp(theirs)).await;
}

async fn unix<R: Host>() {
    let [ours, theirs] = <[_; 2]>::from(UnixStream::pair().unwrap()).map(|stream| {
        stream.set_nonblocking(true).unwrap();
        R::unix(stream)
    });
    converse::<R>(ours, theirs).await;
}

async fn in_memory<R: Host>() {
    let [ours, theirs] = R::in_memory();
    converse::<R>(ours, theirs).await;
}

everywhere!(tcp, unix, in_memory);
