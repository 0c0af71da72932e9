//! The ways in which a connection ends.

use crate::harness::*;

async fn a_half_open_connection_is_pinged_cancelled_and_closed<R: Host>() {
    let (peer, raw) = Raw::attach(&supervisor::<R>(), curt(), HELLO);
    let Story { steps, outcome, .. } = follow(&peer).await;
    assert_eq!((steps, outcome.cause()), (vec![Step::Cancel, Step::Terminate], Cause::Stuck));
    let (frames, _) = raw.heard().await;
    assert!(matches!(frames[..], [Frame::Hello(_), Frame::Ping(_), Frame::Cancel]), "{frames:?}");
}

async fn one_that_closes_its_side_before_a_result_is_dead<R: Host>() {
    let (peer, raw) = Raw::attach(&supervisor::<R>(), patient(), HELLO);
    raw.shut_down();
    assert_eq!(ended(&peer).await.cause(), Cause::Dead);
}

async fn one_that_stays_after_its_result_is_closed_as_completed<R: Host>() {
    let said = [HELLO, &envelope(9, b"\0\x02ok")].concat();
    let (peer, raw) = Raw::attach(&supervisor::<R>(), curt(), &said);
    let outcome = ended(&peer).await;
    assert_eq!((outcome.cause(), outcome.result()), (Cause::Completed, Some(&"ok".into())));
    assert_eq!(raw.heard().await.1, None);
}

async fn one_that_breaks_the_protocol_is_told_why<R: Host>() {
    let (peer, raw) = Raw::attach(&supervisor::<R>(), patient(), b"GET / HTTP/1.1\r\n\r\n");
    assert_eq!(ended(&peer).await.cause(), Cause::ProtocolError);
    assert_eq!(raw.heard().await.1, Some(WireError::NoHello.to_string()));
}

async fn a_clone_of_our_socket_does_not_hold_it_open<R: Host>() {
    let (listener, address) = listener();
    let (raw, (ours, _)) = (Raw::connect(address), listener.accept().unwrap());
    let peer = supervisor::<R>().attach(ours.try_clone().unwrap(), &Policy::default()).unwrap();
    peer.kill();
    assert!(within(PATIENCE, raw.heard()).await.is_some());
}

everywhere!(
    a_half_open_connection_is_pinged_cancelled_and_closed,
    one_that_closes_its_side_before_a_result_is_dead,
    one_that_stays_after_its_result_is_closed_as_completed,
    one_that_breaks_the_protocol_is_told_why,
    a_clone_of_our_socket_does_not_hold_it_open,
);
