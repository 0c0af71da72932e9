//! The two answers that an orchestrator needs: is this process alive, and is it ready?
//!
//! [`Liveness`] looks only at the process's own loops, so nothing outside the process can get it
//! restarted. Readiness looks at its dependencies, and can only take it out of rotation. Both are
//! used through `unwedge_driver::health` and `unwedge-probes`.

mod liveness;
mod notify_relay;
mod readiness;
mod rotation;

pub use liveness::{Liveness, Standing};
pub use readiness::ProbeVerdict;
// The machines behind the driver's monitor, the probes and the command. They are not public API.
#[doc(hidden)]
pub use {
    liveness::Phase,
    notify_relay::NotifyRelay,
    readiness::{Answer, Attempt, Readiness, ReadinessCommand, RequestId, Role},
    rotation::Rotation,
};

use alloc::string::String;
use core::time::Duration;

/// A health setting that was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettingError {
    /// The named limit is zero.
    #[error("the {0} must be longer than zero")]
    Zero(&'static str),
    /// The named limit does not fit the clock.
    #[error("the {0} is too long")]
    Overflow(&'static str),
    /// A management call could outlast half the liveness window.
    #[error("a call bound of {bound:?} is more than half the liveness window of {window:?}")]
    #[non_exhaustive]
    CallBound {
        /// The bound that was asked for.
        bound: Duration,
        /// The liveness window.
        window: Duration,
    },
    /// A probe could outlast the request that waits for it.
    #[error("a probe timeout of {timeout:?} is more than the readiness deadline of {deadline:?}")]
    #[non_exhaustive]
    ProbeTimeout {
        /// The time for each probe.
        timeout: Duration,
        /// The time for all of them.
        deadline: Duration,
    },
    /// A probe or loop has no name.
    #[error("a name must not be empty")]
    EmptyName,
    /// Two probes, or two loops, have this name.
    #[error("the name `{0}` is used twice")]
    RepeatedName(String),
}

fn limit(setting: &'static str, value: Duration) -> Result<Duration, SettingError> {
    if value.is_zero() {
        Err(SettingError::Zero(setting))
    } else if u64::try_from(value.as_nanos()).is_err() {
        Err(SettingError::Overflow(setting))
    } else {
        Ok(value)
    }
}
