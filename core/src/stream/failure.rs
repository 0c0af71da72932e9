//! The shapes in which servers report an error, whatever their dialect.

use alloc::string::String;

use serde::Deserialize;

use super::json::{self, Raw};
use super::{Event, Meaning};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Report<'a> {
    error: Raw<'a>,
    object: Raw<'a>,
    r#type: Raw<'a>,
    message: Raw<'a>,
    detail: Raw<'a>,
}

/// The failure that `event` reports, if it has one of the usual shapes.
pub(super) fn reported(event: Event<'_>) -> Option<Meaning> {
    let report: Report<'_> = json::object(event.data()).unwrap_or_default();
    if report.error.is_set() {
        return Some(Meaning::Failed(message(report.error)));
    }
    let is_error = event.name() == "error"
        || report.object.text() == "error"
        || report.r#type.text() == "error";
    is_error.then(|| Meaning::Failed(report.words().unwrap_or_else(|| event.data().into())))
}

/// The words of an object such as `{"detail": "Not Found"}`, as frameworks and gateways send.
///
/// Nothing marks it as an error, so it counts as one only if it is the whole body.
pub(super) fn complaint(event: Event<'_>) -> Option<String> {
    json::object::<Report<'_>>(event.data())?.words()
}

/// The message of an `error` member: a string, an object with a `message`, or else its JSON.
pub(super) fn message(error: Raw<'_>) -> String {
    match error.text() {
        text if text.is_empty() => json::object::<Report<'_>>(error.json())
            .and_then(|report| report.words())
            .unwrap_or_else(|| error.json().into()),
        text => text.into_owned(),
    }
}

impl Report<'_> {
    fn words(&self) -> Option<String> {
        let mut texts = [self.message, self.detail].into_iter().map(Raw::text);
        let text = texts.find(|text| !text.is_empty()).map(String::from);
        text.or_else(|| self.detail.is_set().then(|| self.detail.json().into()))
    }
}
