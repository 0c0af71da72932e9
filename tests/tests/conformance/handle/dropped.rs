//! A dropped handle starts the ladder, and a dropped driver kills.

use super::Stubborn;
use crate::harness::*;

async fn the_last_handle_takes_the_whole_ladder<R: Host>() {
    let supervisor = supervisor::<R>();
    let (peer, child) = Stubborn::start(&supervisor, MOMENT).await;
    let events = peer.events();
    drop(peer);
    sleep(MOMENT * 3).await;
    assert!(!child.is_gone());
    drop((events, supervisor));
    until("the tree is gone", || child.is_gone()).await;
}

async fn a_dropped_handle_begins_gently<R: Host>() {
    let (peer, raw) = Raw::attach(&supervisor::<R>(), patient().cancel_grace(MOMENT), HELLO);
    drop(peer);
    assert_eq!(raw.heard().await.0.last(), Some(&Frame::Cancel));
}

async fn a_handle_dropped_while_its_child_is_held_up_still_removes_it<R: Host>() {
    let peer = start::<R>(command("ignore TERM flood 16 0", patient()).stdout(Output::stream()));
    until("it is held up", || internal::buffered(&peer) >= 256 * 1024).await;
    let pid = peer.pid().unwrap();
    drop(peer);
    // It ignores the signal, so it ends before the grace only if its output is taken.
    assert!(within(PATIENCE / 2, until("it is gone", || is_reaped(pid))).await.is_some());
}

async fn a_dropped_driver_kills_and_reaps_before_it_returns<R: Host>() {
    let (supervisor, mut driver) = Supervisor::<R>::builder().build_with_driver().unwrap();
    let driving = async {
        (&mut driver).await;
        unreachable!("its supervisor is still there")
    };
    let (peer, child) = or(Stubborn::start(&supervisor, PATIENCE), driving).await;
    // The loop has not yet heard of these two.
    let unseen = supervisor.spawn(command("hang", patient())).unwrap();
    let (connection, raw) = Raw::attach(&supervisor, patient(), HELLO);
    drop(driver);

    assert!(child.is_gone() && is_reaped(unseen.pid().unwrap()));
    for peer in [peer, unseen, connection] {
        assert_eq!(peer.outcome().unwrap().cause(), Cause::Cancelled);
    }
    raw.heard().await;
    assert!(matches!(supervisor.spawn(command("hang", patient())), Err(Error::Stopped)));
}

async fn the_driver_ends_after_its_supervisor_and_its_last_peer<R: Host>() {
    let (supervisor, driver) = Supervisor::<R>::builder().build_with_driver().unwrap();
    let peer = supervisor.spawn(command("sleep 0.1", patient())).unwrap();
    drop(supervisor);
    driver.await;
    assert!(peer.outcome().unwrap().success());
}

everywhere!(
    the_last_handle_takes_the_whole_ladder,
    a_dropped_handle_begins_gently,
    a_handle_dropped_while_its_child_is_held_up_still_removes_it,
    a_dropped_driver_kills_and_reaps_before_it_returns,
    the_driver_ends_after_its_supervisor_and_its_last_peer,
);
