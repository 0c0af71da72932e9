//! After a stall: was it this request, or is the model gone?
//!
//! The answer fails closed. Only a clean answer about exactly the target that was asked for says
//! anything of the provider's health.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use core::fmt;
use core::pin::Pin;
use core::time::Duration;

/// The answer to a probe that is under way. Dropping it abandons the probe.
pub type PendingAnswer = Pin<Box<dyn Future<Output = Answer> + Send>>;

/// Asks a provider whether it serves a model. `unwedge-probes` has those for the usual APIs.
pub trait ProviderProbe: Send + Sync + 'static {
    /// What it asks about.
    fn target(&self) -> Target;

    /// Asks once. The caller stops waiting after `timeout`.
    ///
    /// This must not block. The answer may not be awaited at once, so begin the work here if you can.
    fn ask(&self, timeout: Duration) -> PendingAnswer;
}

macro_rules! probe_behind {
    ($($pointer:ident),*) => {$(
        impl<P: ProviderProbe + ?Sized> ProviderProbe for $pointer<P> {
            fn target(&self) -> Target {
                P::target(self)
            }

            fn ask(&self, timeout: Duration) -> PendingAnswer {
                P::ask(self, timeout)
            }
        }
    )*};
}

probe_behind!(Arc, Box);

/// A model, the adapter that reaches it, and perhaps the one instance that serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    adapter: String,
    instance: Option<String>,
    model: String,
}

impl Target {
    /// `model`, on any instance of `adapter`.
    pub fn new(adapter: impl Into<String>, model: impl Into<String>) -> Self {
        Self { adapter: adapter.into(), instance: None, model: model.into() }
    }

    /// Pins one instance. An empty name pins none.
    #[must_use]
    pub fn on_instance(mut self, instance: impl Into<String>) -> Self {
        self.instance = Some(instance.into()).filter(|name| !name.is_empty());
        self
    }

    /// The adapter's name, such as `openai`.
    pub fn adapter(&self) -> &str {
        &self.adapter
    }

    /// The pinned instance.
    pub fn instance(&self) -> Option<&str> {
        self.instance.as_deref()
    }

    /// The model, spelt as in the request.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// What `answer` proves about this target.
    ///
    /// An error outranks everything else in it. Then its adapter and model must be non-empty and
    /// equal to ours, byte for byte, and so must its instance if we pinned one.
    pub fn diagnose(&self, answer: &Answer) -> Diagnosis {
        let same = |ours: &str, theirs: &str| !ours.is_empty() && ours == theirs;
        let about = &answer.target;
        let finding = if answer.error.is_some() {
            Finding::Error
        } else if same(&self.adapter, &about.adapter)
            && same(&self.model, &about.model)
            && (self.instance.is_none() || self.instance == about.instance)
        {
            answer.finding
        } else {
            Finding::IdentityMismatch
        };
        Diagnosis { finding, error: answer.error.clone() }
    }
}

/// What a probe reports, before it is checked by [`Target::diagnose`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    target: Target,
    finding: Finding,
    error: Option<String>,
}

impl Answer {
    /// An answer about `target`. A probe resolves aliases and spelling itself, and names the
    /// model as it was asked for.
    pub fn new(target: Target, finding: Finding) -> Self {
        Self { target, finding, error: None }
    }

    /// Adds what went wrong. It reaches logs and reports, so it must hold no secret.
    #[must_use]
    pub fn with_error(mut self, error: impl fmt::Display) -> Self {
        self.error = Some(alloc::format!("{error}"));
        self
    }
}

/// A probe's answer, checked against what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What the probe found.
    pub finding: Finding,
    /// What went wrong with the probe, if anything did.
    pub error: Option<String>,
}

impl Diagnosis {
    /// What this says about the provider of a stalled stream.
    pub const fn health(&self) -> ProviderHealth {
        match self.finding {
            Finding::Available => ProviderHealth::RequestStalled,
            Finding::Unavailable => ProviderHealth::ProviderUnhealthy,
            _ => ProviderHealth::HealthUnknown,
        }
    }
}

/// What a probe found. It displays as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Finding {
    /// The provider says that it serves the model.
    Available,
    /// The provider says that it does not.
    Unavailable,
    /// No answer came in time.
    Timeout,
    /// The probe failed.
    Error,
    /// The provider has no way to be asked.
    Unsupported,
    /// The provider's answer proves nothing either way.
    Unknown,
    /// The answer was about something else.
    IdentityMismatch,
}

impl Finding {
    /// Its name in reports, such as `identity_mismatch`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Available => "available",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Error => "error",
            Self::Unsupported => "unsupported",
            Self::Unknown => "unknown",
            Self::IdentityMismatch => "identity_mismatch",
        }
    }
}

/// Where the fault of a stall lies. It displays as its name in snake case.
///
/// This is evidence only. None of these says that the request is safe to send again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProviderHealth {
    /// The model is there, so the fault is with this request.
    RequestStalled,
    /// The model is not there.
    ProviderUnhealthy,
    /// Nothing was proved.
    HealthUnknown,
}

impl ProviderHealth {
    /// Its name in reports, such as `request_stalled`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::RequestStalled => "request_stalled",
            Self::ProviderUnhealthy => "provider_unhealthy",
            Self::HealthUnknown => "health_unknown",
        }
    }
}
