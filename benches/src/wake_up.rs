//! A wake-up that finds nothing due.

use std::hint::black_box;
use std::time::Duration;

use unwedge_core::Time;

use crate::measure::{Scale, medians, nanos_each};
use crate::table::{Row, Table, Target};
use crate::{Result, memory};

/// What "flat" allows for noise, over a thousand times the peers.
const FLAT: f64 = 1.5;

pub fn run(scale: Scale, table: &mut Table) -> Result {
    let [few, some, many] = [1_000, 100_000, 1_000_000].map(|peers| waking(scale, peers));
    // The least that a tracker can be: the time at which it is due.
    let trackers = vec![Time::ZERO + Duration::from_secs(120); scale.of(100_000)];
    let mut scan = || {
        let scans = 20;
        nanos_each(scans, || {
            for _ in 0..scans {
                let now = black_box(Time::ZERO);
                assert!(!black_box(&trackers).iter().any(|&due| due <= now));
            }
        })
    };
    let [[few], [some], [many], [scan]] =
        medians(scale.of(21), [&mut few?, &mut some?, &mut many?, &mut scan])?;
    table.add(Row {
        work: "A wake-up with nothing due, 100k peers",
        unit: "ns",
        ours: some,
        beside: Some(("scanning 100k trackers", scan)),
        target: Target::RatioAtMost(0.01),
    });
    table.add(Row {
        work: "A wake-up with nothing due, 1M peers",
        unit: "ns",
        ours: many,
        beside: Some(("the same with 1k peers", few)),
        target: Target::RatioAtMost(FLAT),
    });
    Ok(())
}

/// Rounds of all that a loop asks of the core when it wakes.
fn waking(scale: Scale, peers: usize) -> Result<impl FnMut() -> Result<[f64; 1]>> {
    let (mut supervisor, mut now) = (memory::healthy(scale.of(peers), Time::ZERO, drop)?, 0);
    let wake_ups = scale.of(1_000_000);
    Ok(move || {
        nanos_each(wake_ups, || {
            for _ in 0..wake_ups {
                now += 1_000;
                let supervisor = black_box(&mut supervisor);
                supervisor.handle_timeout(Time::from_nanos(now));
                assert!(supervisor.poll_command().is_none());
                black_box(supervisor.poll_timeout());
            }
        })
    })
}
