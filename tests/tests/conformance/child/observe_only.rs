//! A policy that reports and does not act.

use crate::harness::*;

async fn a_stuck_child_is_reported_and_left_to_recover<R: Host>() {
    let child = command("cat say back", curt().observe_only(true)).stdin(Stdin::piped());
    let peer = start::<R>(child);
    until_health(&peer, Health::Stuck).await;
    sleep(MOMENT * 2).await;
    peer.close_stdin();
    let story = follow(&peer).await;
    assert!(story.healths.ends_with(&[Health::Stuck, Health::Healthy]), "{story:?}");
    assert_eq!((story.steps, story.outcome.success()), (vec![], true));
}

everywhere!(a_stuck_child_is_reported_and_left_to_recover);
