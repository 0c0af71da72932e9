//! The caller's own way to remove what is at the far end.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

/// The outcome of a connection that sends `said` and closes.
async fn outcome_with<R: Host>(
    said: &[u8],
    policy: PolicyBuilder,
    action: impl Future<Output = io::Result<()>> + Send + 'static,
) -> Outcome {
    let (ours, raw) = Raw::pair::<R>();
    raw.send(said);
    raw.shut_down();
    let connection = runtime::Transport::into_connection(ours).unwrap().on_kill(action);
    ended(&supervisor::<R>().attach(connection, &policy.build().unwrap()).unwrap()).await
}

/// The last step, and whether a slow action had finished by the outcome.
async fn with_slow_action<R: Host>(said: &[u8]) -> (Option<Step>, bool) {
    let done = Arc::new(AtomicBool::new(false));
    let doing = done.clone();
    let action = async move {
        sleep(MOMENT).await;
        doing.store(true, SeqCst);
        Ok(())
    };
    (outcome_with::<R>(said, patient(), action).await.last_step(), done.load(SeqCst))
}

async fn the_outcome_waits_for_it<R: Host>() {
    assert_eq!(with_slow_action::<R>(HELLO).await, (Some(Step::Terminate), true));
}

async fn it_does_not_run_for_a_worker_that_finishes<R: Host>() {
    let said = [HELLO, &envelope(9, b"\0\0")].concat();
    assert_eq!(with_slow_action::<R>(&said).await, (None, false));
}

async fn one_that_fails_hangs_or_panics_is_given_up_on<R: Host>() {
    let policy = || patient().grace(MOMENT / 2).kill_wait(MOMENT / 2);
    for outcome in [
        outcome_with::<R>(HELLO, policy(), async { Err(io::Error::other("on purpose")) }).await,
        outcome_with::<R>(HELLO, policy(), async { panic!("on purpose") }).await,
        outcome_with::<R>(HELLO, policy(), async {
            sleep(PATIENCE * 2).await;
            Ok(())
        })
        .await,
    ] {
        assert_eq!((outcome.cause(), outcome.last_step()), (Cause::Dead, Some(Step::GiveUp)));
    }
}

everywhere!(
    the_outcome_waits_for_it,
    it_does_not_run_for_a_worker_that_finishes,
    one_that_fails_hangs_or_panics_is_given_up_on,
);
