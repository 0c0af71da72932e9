//! A child that breaks the protocol is removed, and nobody else.

use crate::harness::*;

async fn error_of<R: Host>(script: &str) -> WireError {
    let supervisor = supervisor::<R>();
    let bystander = Bystander::join(&supervisor).await;
    let outcome = ended(&supervisor.spawn(controlled(script, patient())).unwrap()).await;
    assert_eq!(outcome.cause(), Cause::ProtocolError);
    assert_eq!(outcome.exit(), Some(Exit::Signal(libc::SIGTERM)));
    bystander.assert_unharmed().await;
    outcome.wire_error().unwrap().clone()
}

async fn garbage<R: Host>() {
    assert_eq!(error_of::<R>("wire 474554202f0d0a hang").await, WireError::NoHello);
}

async fn a_malformed_body<R: Host>() {
    assert_eq!(error_of::<R>("hello wire 00000001000605 hang").await, WireError::Malformed(6));
}

async fn an_oversized_frame<R: Host>() {
    let error = error_of::<R>("hello wire 01000001000c hang").await;
    assert!(matches!(error, WireError::Oversized { length: 0x0100_0001, .. }), "{error}");
}

async fn an_unsupported_version<R: Host>() {
    let error = error_of::<R>("wire 0000000f0001756e77656467650709808080080000 hang").await;
    assert!(matches!(error, WireError::Version { min: 7, max: 9, .. }), "{error}");
}

everywhere!(garbage, a_malformed_body, an_oversized_frame, an_unsupported_version);
