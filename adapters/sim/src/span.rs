//! Times and spans inside the simulator, which are nanoseconds.

use std::time::Duration;

pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000 * MILLISECOND;
/// A limit that is off, or a moment that does not come.
pub(crate) const NEVER: u64 = u64::MAX;

pub(crate) fn nanos(span: Duration) -> u64 {
    u64::try_from(span.as_nanos()).unwrap_or(NEVER)
}

pub(crate) fn duration(span: u64) -> Duration {
    Duration::from_nanos(span)
}
