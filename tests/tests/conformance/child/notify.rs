//! Services that speak sd_notify.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;

use crate::harness::*;

fn service(script: &str, policy: PolicyBuilder) -> Command {
    command(script, policy).notify(true)
}

async fn a_barrier_is_let_through<R: Host>() {
    let outcome = run::<R>(service("notify READY=1 barrier say through", patient())).await;
    assert_eq!(outcome.stdout().text(), "through\n");
}

async fn readiness_implies_no_watchdog<R: Host>() {
    let script = "print-variable WATCHDOG_USEC notify READY=1 sleep 0.9";
    let Story { healths, outcome, .. } = follow(&start::<R>(service(script, watchful()))).await;
    assert_eq!(healths, [Health::Starting, Health::Healthy]);
    assert_eq!((outcome.success(), &*outcome.stdout().text()), (true, "unset\n"));
}

async fn the_socket_is_a_secret_path_in_a_folder_that_goes_with_it<R: Host>() {
    let child = service("print-variable NOTIFY_SOCKET hang", patient()).stdout(Output::stream());
    let peer = start::<R>(child);
    let mut events = peer.events();
    let path = loop {
        if let Event::Stdout(line) = events.next().await.unwrap() {
            break PathBuf::from(str::from_utf8(&line).unwrap().trim_end());
        }
    };
    let folder = path.parent().unwrap();
    assert!(path.metadata().unwrap().file_type().is_socket());
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o711);
    let listed = std::fs::read_to_string("/proc/net/unix").unwrap_or_default();
    assert!(!listed.contains(path.to_str().unwrap()));
    peer.stop();
    ended(&peer).await;
    assert!(!folder.exists());
}

async fn any_sender_speaks_for_its_own_service_alone<R: Host>() {
    let supervisor = supervisor::<R>();
    let silent = supervisor.spawn(service("hang", patient())).unwrap();
    let helped = supervisor.spawn(service("fork [ notify READY=1 ] wait hang", patient())).unwrap();
    until_health(&helped, Health::Healthy).await;
    assert_eq!(silent.health(), Health::Starting);
}

async fn datagrams_are_drained_though_nobody_takes_events<R: Host>() {
    let script = format!("renotify 0 200 STATUS={}", "x".repeat(4000));
    let peer = start::<R>(service(&script, patient()));
    until("it has sent them all", || peer.outcome().is_some()).await;
    assert!(ended(&peer).await.success());
}

async fn heartbeats_hold_off_the_watchdog_until_they_stop<R: Host>() {
    let script =
        "print-variable WATCHDOG_USEC notify READY=1 renotify 0.05 12 WATCHDOG=1 say last hang";
    let outcome = run::<R>(service(script, patient().watchdog(LIMIT))).await;
    assert_eq!(outcome.stdout().text(), "400000\nlast\n");
    assert_eq!((outcome.cause(), outcome.verdict().limit), (Cause::Stuck, Some(Limit::Watchdog)));
}

async fn status_and_stopping_are_events<R: Host>() {
    let peer = start::<R>(service("notify READY=1,STATUS=up notify STOPPING=1", patient()));
    let others = follow(&peer).await.others;
    assert!(
        matches!(&others[..], [Event::Status(up), Event::Stopping] if up == "up"),
        "{others:?}"
    );
}

everywhere!(
    a_barrier_is_let_through,
    readiness_implies_no_watchdog,
    the_socket_is_a_secret_path_in_a_folder_that_goes_with_it,
    any_sender_speaks_for_its_own_service_alone,
    datagrams_are_drained_though_nobody_takes_events,
    heartbeats_hold_off_the_watchdog_until_they_stop,
    status_and_stopping_are_events,
);
