//! The shapes in which servers report an error, whatever their dialect.

use alloc::string::String;

use super::json::{self, Raw};
use super::{Event, Meaning};

/// The failure that `event` reports, if it has one of the usual shapes.
pub(super) fn reported(event: Event<'_>) -> Option<Meaning> {
    let is_error = match json::members(event.data(), ["error", "object", "type"]) {
        Some([error, ..]) if error.is_set() => return Some(of(error)),
        Some([_, object, kind]) => object.text() == "error" || kind.text() == "error",
        None => false,
    };
    (is_error || event.name() == "error").then(|| failed(event.data()))
}

/// The failure in an `error` member: a string, or an object that should have a message.
pub(super) fn of(error: Raw<'_>) -> Meaning {
    match error.text() {
        text if text.is_empty() => failed(error.json()),
        text => Meaning::Failed(text.into_owned()),
    }
}

/// The words of an object such as `{"detail": "Not Found"}`.
///
/// Frameworks and gateways send these unmarked, and then one is an error only as the whole body.
pub(super) fn words(object: &str) -> Option<String> {
    let words = json::members(object, ["message", "detail"])?.into_iter().find(|m| m.is_set())?;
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
