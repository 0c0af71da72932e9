mod liveness;
mod notify_relay;
mod readiness;
mod rotation;

use std::time::Duration;

use unwedge_core::Time;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn at(millis: u64) -> Time {
    Time::ZERO + ms(millis)
}
