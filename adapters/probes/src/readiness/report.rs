//! The answer to one readiness check.

use std::sync::Arc;

use unwedge_core::health::ProbeVerdict;

/// What each probe found, and whether that makes the process ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub(super) ready: bool,
    pub(super) checks: Vec<(Arc<str>, ProbeVerdict)>,
}

impl Report {
    /// Whether no gating probe is unreachable.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// Each probe's name and verdict, in the order in which they were added.
    pub fn checks(&self) -> impl Iterator<Item = (&str, ProbeVerdict)> {
        self.checks.iter().map(|(name, verdict)| (&**name, *verdict))
    }

    /// The verdict of the probe called `name`.
    pub fn verdict(&self, name: &str) -> Option<ProbeVerdict> {
        self.checks().find(|check| check.0 == name).map(|check| check.1)
    }

    /// Stands in if the runner is gone, which only a bug of ours can cause.
    pub(super) fn unanswered() -> Self {
        Self { ready: false, checks: Vec::new() }
    }
}
