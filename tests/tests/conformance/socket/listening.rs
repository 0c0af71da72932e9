//! Many workers from one listener.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::os::unix::net::{UnixListener, UnixStream};

use runtime::{Listener, Transport};

use crate::harness::*;

async fn serve_many<R: Host, T: Transport<R>>(listener: impl Listener<R>, connect: impl Fn() -> T) {
    const WORKERS: usize = 40;
    let mut acceptor = supervisor::<R>().listen(listener, &Policy::default()).unwrap();
    let accepting = async {
        let mut peers = Vec::new();
        while peers.len() < WORKERS {
            peers.push(acceptor.accept().await.unwrap());
        }
        peers
    };
    // Some connect while the acceptor waits, and the rest are there before it looks again.
    let connecting = async {
        let mut workers = Vec::new();
        for n in 0..WORKERS {
            workers.push(Worker::<R>::connect(connect()).unwrap());
            if n % 10 == 0 {
                sleep(MOMENT / 10).await;
            }
        }
        workers
    };
    let (peers, workers) = zip(accepting, connecting).await;
    for (n, worker) in workers.iter().enumerate() {
        worker.finish(Ending::Completed, n.to_string()).await.unwrap();
    }
    let mut results = BTreeSet::new();
    for peer in peers {
        results.insert(ended(&peer).await.result().unwrap().clone());
    }
    assert_eq!(results.len(), WORKERS);
}

async fn over_tcp<R: Host>() {
    let (listener, address) = listener();
    listener.set_nonblocking(true).unwrap();
    serve_many::<R, _>(R::tcp_listener(listener), || TcpStream::connect(address).unwrap()).await;
}

async fn over_a_unix_socket<R: Host>() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    listener.set_nonblocking(true).unwrap();
    serve_many::<R, _>(R::unix_listener(listener), || UnixStream::connect(&path).unwrap()).await;
}

async fn connections_past_the_limit_are_refused_until_one_ends<R: Host>() {
    let supervisor = Supervisor::<R>::builder().max_connections(1).build().unwrap();
    let (listener, address) = listener();
    let mut acceptor = supervisor.listen(listener, &Policy::default()).unwrap();
    let (_first, peer) = (Raw::connect(address), acceptor.accept().await.unwrap());

    let refused = async {
        let worker = Worker::<R>::connect(Raw::connect(address).0).unwrap();
        assert!(worker.finish(Ending::Completed, "unheard").await.is_err());
        assert_eq!(worker.cancelled().await, CancelReason::SupervisorGone);
        let why = Error::TooManyConnections(1).to_string();
        assert_eq!(worker.wire_error(), Some(WireError::Refused(why)));
        peer.kill();
        ended(&peer).await;
        Raw::connect(address)
    };
    let (next, raw) = zip(acceptor.accept(), refused).await;
    assert_eq!(next.unwrap().address(), raw.0.local_addr().ok());
}

async fn a_drain_ends_the_wait_for_a_worker<R: Host>() {
    let supervisor = supervisor::<R>();
    let mut acceptor = supervisor.listen(listener().0, &Policy::default()).unwrap();
    let (accepted, ()) = zip(acceptor.accept(), async { supervisor.drain(MOMENT).await }).await;
    assert!(matches!(accepted, Err(Error::Draining)), "{accepted:?}");
}

everywhere!(
    over_tcp,
    over_a_unix_socket,
    connections_past_the_limit_are_refused_until_one_ends,
    a_drain_ends_the_wait_for_a_worker,
);
