//! The rules that turn facts about sockets, files, pipes and far ends into totals.

use std::time::Duration;

use unwedge_core::Time;
use unwedge_core::life::{
    Counters, Exchange, FarEnd, FileChange, PipeChange, Service, Traffic, Used, is_polling,
};

/// What ten seconds add to the total, given each socket's counters at each second.
fn moved(sockets: u64, at: fn(u64) -> Counters) -> u64 {
    let mut traffic = Traffic::default();
    let mut update = |second: u64| {
        let all = (0..sockets).map(|cookie| Counters { cookie, ..at(second) });
        traffic.update(Time::ZERO + Duration::from_secs(second), all)
    };
    (100..=110).map(&mut update).last().unwrap()
}

#[test]
fn a_download_counts_from_the_first_reading_on() {
    assert_eq!(moved(1, |s| Counters { received: s * 600, ..Counters::default() }), 6000);
}

#[test]
fn keep_alives_do_not_add_up_over_many_sockets() {
    assert_eq!(moved(1000, |s| Counters { acked: s * 126, ..Counters::default() }), 0);
}

#[test]
fn bytes_count_when_they_are_read_and_not_when_they_arrive() {
    let ignored = |s| Counters { received: s * 9000, unread: s * 9000, ..Counters::default() };
    assert_eq!(moved(1, ignored), 0);
    let draining = |s| Counters { acked: 900_000, unread: (110 - s) * 9000, ..Counters::default() };
    assert_eq!(moved(1, draining), 90_000);
}

#[test]
fn a_socket_that_two_processes_hold_counts_once() {
    let (mut traffic, socket) = (Traffic::default(), Counters { acked: 9000, ..<_>::default() });
    traffic.update(Time::ZERO, []);
    assert_eq!(traffic.update(Time::from_nanos(1), [socket, socket]), 9000);
}

#[test]
fn a_shared_log_that_another_program_fills_is_not_ours() {
    let ours = FileChange { grew: 500, written: 20, position_stood: false };
    assert_eq!(ours.appended(), 20);
    assert_eq!(FileChange { written: 0, ..ours }.appended(), 0);
    assert_eq!(FileChange { position_stood: true, ..ours }.appended(), 0);
}

#[test]
fn a_file_that_is_not_open_is_ours_only_if_it_grew_by_about_what_we_wrote() {
    let appended =
        |written| FileChange { grew: 40, written, position_stood: false }.appended_unopened();
    assert_eq!([8, 40, 70, 4000].map(appended), [0, 40, 40, 0]);
}

#[test]
fn reads_of_other_things_are_not_input_from_a_pipe() {
    let poller = PipeChange { read_by_waiters: 0, read: 11_000, unread: Some((0, 0)) };
    assert_eq!(poller.taken(), 0);
    assert_eq!(PipeChange { unread: Some((10, 90)), ..poller }.taken(), 0);
    assert_eq!(PipeChange { unread: Some((90, 10)), ..poller }.taken(), 80);
    assert_eq!(PipeChange { read: 0, unread: Some((90, 10)), ..poller }.taken(), 0);
}

#[test]
fn neither_an_ancestor_nor_a_client_works_for_us() {
    let holder = FarEnd { is_ancestor: false, service: Service::Dedicated };
    assert!(holder.works_for_us());
    assert!(!FarEnd { is_ancestor: true, ..holder }.works_for_us());
    assert!(!FarEnd { service: Service::Client, ..holder }.works_for_us());
}

#[test]
fn a_shared_server_works_for_us_only_while_our_request_is_unanswered() {
    let works = |it| FarEnd { is_ancestor: false, service: Service::Shared(it) }.works_for_us();
    let tie = Exchange {
        unread: false,
        server_listens: Some(true),
        child_started_ms_ago: None,
        segments: Some((3, 3)),
        sent_ms_ago: 900,
        received_ms_ago: 900,
        acked_ms_ago: 900,
    };
    assert!(!works(tie));
    assert!(works(Exchange { sent_ms_ago: 800, ..tie }));
    assert!(!works(Exchange { received_ms_ago: 800, server_listens: Some(false), ..tie }));
    assert!(!works(Exchange { segments: Some((0, 0)), server_listens: Some(false), ..tie }));
    assert!(works(Exchange { acked_ms_ago: 860, ..tie }));
    assert!(works(Exchange { child_started_ms_ago: Some(880), ..tie }));
    assert!(!works(Exchange { child_started_ms_ago: Some(100), ..tie }));
    assert!(works(Exchange { segments: Some((4, 3)), ..tie }));
    assert!(works(Exchange { segments: None, unread: true, ..tie }));
    assert!(works(Exchange { segments: None, server_listens: Some(false), ..tie }));
    assert!(!works(Exchange { segments: None, server_listens: None, ..tie }));
}

#[test]
fn many_brief_wake_ups_are_polling_and_long_ones_are_work() {
    let (second, cpu) =
        (Duration::from_secs(1), |millis: u64| Used { cpu: millis * 1_000_000, ..Used::default() });
    assert!(is_polling(cpu(20), 900, second));
    assert!(!is_polling(cpu(300), 80, second));
    assert!(!is_polling(cpu(0), 0, second));
    assert!(!is_polling(Used { network: 1 << 20, ..cpu(20) }, 900, second));
}
