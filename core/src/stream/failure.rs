//! The shapes in which servers report an error, whatever their dialect.

use alloc::string::String;
use alloc::vec::Vec;

use super::dialect::recognise;
use super::json::{self, Raw};
use super::{Event, Meaning};

/// The failure that `event` reports, if it has one of the usual shapes.
pub(super) fn reported(event: Event<'_>) -> Option<Meaning> {
    let names = ["error", "object", "type", "event_type", "errors"];
    let [error, object, kind, event_type, errors] = json::members_or_none(event.data(), names);
    if error.is_set() {
        Some(of(error))
    } else if object.text() == "error" || kind.text() == "error" || event.name() == "error" {
        Some(failed(event.data()))
    } else if errors.is_set() {
        listed(event, errors)
    } else if kind.is_present() || event_type.is_present() {
        in_its_own_dialect(event)
    } else {
        None
    }
}

/// Cloudflare's list of errors. GraphQL's is no failure, since it comes with the `data` that it got.
fn listed(event: Event<'_>, errors: Raw<'_>) -> Option<Meaning> {
    let [success, data] = json::members_or_none(event.data(), ["success", "data"]);
    let messages: Vec<_> = errors.items().map(message).collect();
    let failed = !messages.is_empty() && success.json() != "true" && !data.is_present();
    failed.then(|| Meaning::Failed(messages.join("; ")))
}

/// Several providers send `[DONE]` after a failure, which would complete a stream that is read as
/// `sse` or `openai-chat`.
fn in_its_own_dialect(event: Event<'_>) -> Option<Meaning> {
    Some(recognise(event)?.create().read(event)).filter(|read| matches!(read, Meaning::Failed(_)))
}

/// The failure in an `error` member: a string, or an object that should have a message.
pub(super) fn of(error: Raw<'_>) -> Meaning {
    Meaning::Failed(message(error))
}

fn message(error: Raw<'_>) -> String {
    match error.text() {
        text if text.is_empty() => words(error.json()).unwrap_or_else(|| error.json().into()),
        text => text.into_owned(),
    }
}

/// The failure that a finish reason stands for, where the provider says no more.
pub(super) fn finish_reason(reason: &str) -> Meaning {
    Meaning::Failed(alloc::format!("the finish reason is `{reason}`"))
}

/// The words of an object such as `{"detail": "Not Found"}`.
///
/// Frameworks and gateways send these unmarked, and then one is an error only as the whole body.
pub(super) fn words(object: &str) -> Option<String> {
    // Amazon spells it either way.
    let names = ["message", "Message", "detail"];
    let words = json::members(object, names)?.into_iter().find(|member| member.is_set())?;
    match words.text() {
        text if !text.is_empty() => Some(text.into_owned()),
        // A list of what was wrong with the request.
        _ => words.json().starts_with('[').then(|| words.json().into()),
    }
}

/// The failure that `report` tells of, in its own words if it has any.
pub(super) fn failed(report: &str) -> Meaning {
    Meaning::Failed(words(report).unwrap_or_else(|| report.into()))
}
