//! A worker's result, the end of its channel and its exit, in any order.

use crate::harness::*;

async fn a_worker_that_exits_right_after_its_result_never_loses_it<R: Host>() {
    const AT_ONCE: usize = 25;
    let thorough = std::env::var(RUNTIME_VARIABLE).unwrap() == "tokio-multi-thread";
    let supervisor = supervisor::<R>();
    for _ in 0..if thorough { 1000 } else { 50 } / AT_ONCE {
        let spawn = |n| controlled(&format!("worker result completed {n}"), patient());
        let peers: Vec<_> = (0..AT_ONCE).map(|n| supervisor.spawn(spawn(n)).unwrap()).collect();
        for (n, peer) in peers.iter().enumerate() {
            let outcome = peer.wait().await;
            assert!(outcome.success(), "{outcome:?}");
            assert_eq!(outcome.result().unwrap(), &n.to_string());
        }
        assert_eq!(supervisor.peers(), 0);
    }
}

async fn a_failed_result_is_no_success_whatever_the_status<R: Host>() {
    let outcome = run::<R>(controlled("worker result failed why exit 0", patient())).await;
    assert_eq!((outcome.ending(), outcome.success()), (Some(Ending::Failed), false));
    assert_eq!(outcome.result().unwrap(), "why");
}

async fn a_worker_that_stays_after_its_result_is_removed_as_completed<R: Host>() {
    let outcome = run::<R>(controlled("worker result completed done hang", curt())).await;
    assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Completed, Some(Step::Terminate)));
    assert!(outcome.success());
}

async fn an_exit_inside_a_frame_is_an_exit<R: Host>() {
    let outcome = run::<R>(controlled("hello wire 000000090009 exit 3", patient())).await;
    assert_eq!((outcome.cause(), outcome.exit()), (Cause::Exited, Some(Exit::Code(3))));
    assert_eq!(outcome.wire_error(), Some(&WireError::Truncated));
}

async fn a_second_stop_kills<R: Host>() {
    let peer = start::<R>(controlled("ignore TERM worker idle hang", patient()));
    until_health(&peer, Health::Idle).await;
    peer.stop();
    peer.stop();
    let Story { steps, outcome, .. } = follow(&peer).await;
    assert_eq!((steps, outcome.cause()), (vec![Step::Cancel, Step::Kill], Cause::Cancelled));
}

everywhere!(
    a_worker_that_exits_right_after_its_result_never_loses_it,
    a_failed_result_is_no_success_whatever_the_status,
    a_worker_that_stays_after_its_result_is_removed_as_completed,
    an_exit_inside_a_frame_is_an_exit,
    a_second_stop_kills,
);
