//! Only a clean answer about the exact target says anything of the provider.

use unwedge_core::stream::Finding::*;
use unwedge_core::stream::{Answer, Target};

fn target() -> Target {
    Target::new("openai", "smol")
}

#[test]
fn each_finding_has_its_health_and_an_error_outranks_them_all() {
    for (finding, name, health) in [
        (Available, "available", "request_stalled"),
        (Unavailable, "unavailable", "provider_unhealthy"),
        (Timeout, "timeout", "health_unknown"),
        (Error, "error", "health_unknown"),
        (Unsupported, "unsupported", "health_unknown"),
        (Unknown, "unknown", "health_unknown"),
        (IdentityMismatch, "identity_mismatch", "health_unknown"),
    ] {
        let answer = Answer::new(target(), finding);
        assert_eq!(target().diagnose(&answer).finding, finding);
        assert_eq!(
            [finding.to_string(), target().diagnose(&answer).health().to_string()],
            [name, health]
        );
        assert_eq!(target().diagnose(&answer.with_error("")).finding, Error);
    }
}

#[test]
fn adapter_and_model_must_match_exactly() {
    for (adapter, model) in [("ollama", "smol"), ("openai", "Smol"), ("openai", "smol "), ("", "")]
    {
        for status in [Available, Unavailable] {
            let answer = Answer::new(Target::new(adapter, model), status);
            assert_eq!(target().diagnose(&answer).finding, IdentityMismatch);
        }
    }
}

#[test]
fn empty_names_match_nothing() {
    for asked in [Target::new("", "smol"), Target::new("openai", "")] {
        assert_eq!(
            asked.diagnose(&Answer::new(asked.clone(), Available)).finding,
            IdentityMismatch
        );
    }
}

#[test]
fn an_instance_must_match_only_if_it_was_pinned() {
    let from = |instance| Answer::new(target().on_instance(instance), Available);
    let pinned = target().on_instance("a");
    assert_eq!(pinned.diagnose(&from("a")).finding, Available);
    assert_eq!(pinned.diagnose(&from("b")).finding, IdentityMismatch);
    assert_eq!(pinned.diagnose(&from("")).finding, IdentityMismatch);
    assert_eq!(target().diagnose(&from("b")).finding, Available);
}
