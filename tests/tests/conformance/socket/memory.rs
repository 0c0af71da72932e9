//! No peer can grow our memory past the bound in docs/runtimes.md.

use crate::harness::*;

const MAX_FRAME: usize = 512 * 1024;
const BOUND_MIB: usize = 8 * MAX_FRAME / (1 << 20) + 16;

/// Has a peer send `bytes` again and again, up to several times the bound, and takes no events.
/// Returns whether all of it was read.
async fn is_read_within_the_bound<R: Host>(bytes: Vec<u8>, patience: std::time::Duration) -> bool {
    let supervisor = Supervisor::<R>::builder().max_frame(MAX_FRAME as u32).build().unwrap();
    let (peer, raw) = Raw::attach(&supervisor, patient(), HELLO);
    let (before, times) = (peak_memory(), ((3 * BOUND_MIB) << 20) / bytes.len());
    let flood = raw.repeat(bytes, times);
    within(patience, until("all is sent", || flood.is_finished())).await;
    assert!(peak_memory() - before <= BOUND_MIB, "it grew by {} MiB", peak_memory() - before);
    peer.kill();
    unblock(|| flood.join().unwrap()).await
}

async fn a_flood_of_small_messages_is_held_up<R: Host>() {
    assert!(!is_read_within_the_bound::<R>(envelope(12, b"").repeat(10_000), LIMIT).await);
}

async fn a_flood_of_the_largest_messages_is_held_up<R: Host>() {
    assert!(!is_read_within_the_bound::<R>(envelope(12, &[1; MAX_FRAME]), LIMIT).await);
}

async fn a_small_message_does_not_keep_the_large_frame_before_it<R: Host>() {
    // A progress note of 2^18 bytes, which is dropped, and then a message, which is kept.
    let note = [&b"\x80\x80\x10"[..], &[b'.'; 1 << 18]].concat();
    let bytes = [envelope(6, &note), envelope(12, b"!")].concat();
    assert!(is_read_within_the_bound::<R>(bytes, PATIENCE).await);
}

everywhere!(
    a_flood_of_small_messages_is_held_up,
    a_flood_of_the_largest_messages_is_held_up,
    a_small_message_does_not_keep_the_large_frame_before_it,
);
