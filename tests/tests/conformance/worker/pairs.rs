//! A worker on each runtime, in a process of its own, under a supervisor on each.

use std::env;
use std::net::TcpStream;

use crate::harness::*;

const ADDRESS_VARIABLE: &str = "CONFORMANCE_SUPERVISOR";

/// Answers one job, and is then quiet until it is cancelled.
async fn work<R: Host>(worker: Worker<R>) {
    let job = worker.next_job().await.unwrap();
    assert_eq!(worker.receive().await, None);
    assert_eq!(worker.cancelled().await, CancelReason::Requested);
    worker.finish(Ending::Cancelled, job).await.unwrap();
}

async fn assert_they_work(peers: Vec<Peer>) {
    for peer in &peers {
        until_health(peer, Health::Idle).await;
        peer.assign("job").await.unwrap();
    }
    for peer in &peers {
        until_health(peer, Health::Busy).await;
    }
    sleep(LIMIT).await;
    peers.iter().for_each(Peer::stop);
    for peer in &peers {
        let outcome = ended(peer).await;
        assert_eq!((outcome.cause(), outcome.result()), (Cause::Cancelled, Some(&"job".into())));
        assert!(outcome.exit().is_none_or(Exit::success), "{outcome:?}");
    }
}

async fn over_an_inherited_channel<R: Host>() {
    if let Ok(worker) = Worker::<R>::inherit() {
        return work(worker).await;
    }
    let (supervisor, policy) = (supervisor::<R>(), watchful().build().unwrap());
    let spawn = |runtime| supervisor.spawn(rerun(runtime).control(true).policy(&policy)).unwrap();
    assert_they_work(RUNTIMES.map(spawn).into()).await;
}

async fn over_tcp<R: Host>() {
    if let Ok(address) = env::var(ADDRESS_VARIABLE) {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nonblocking(true).unwrap();
        return work(Worker::<R>::connect(R::tcp(stream)).unwrap()).await;
    }
    let (supervisor, (listener, address)) = (supervisor::<R>(), listener());
    let mut acceptor = supervisor.listen(listener, &watchful().build().unwrap()).unwrap();
    let spawn =
        |runtime| supervisor.spawn(rerun(runtime).env(ADDRESS_VARIABLE, address.to_string()));
    let (children, mut peers) = (RUNTIMES.map(spawn), Vec::new());
    while peers.len() < children.len() {
        peers.push(acceptor.accept().await.unwrap());
    }
    assert_they_work(peers).await;
    for child in children {
        assert!(ended(&child.unwrap()).await.success());
    }
}

everywhere!(over_an_inherited_channel, over_tcp);
