//! Durations as people write and read them.

use std::time::Duration;

use jiff::SpanRelativeTo;
use jiff::fmt::friendly::{Spacing, SpanParser, SpanPrinter};

const FORMS: &str = "use a form such as 500ms, 90s, 1.5m, 1h30m or a number of seconds";

/// Reads a duration, or `off` as `None`.
pub fn parse(text: &str) -> Result<Option<Duration>, String> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    if text.starts_with('-') {
        return Err("a duration cannot be negative".into());
    }
    if let Some(seconds) = as_for_timeout(text) {
        return Duration::try_from_secs_f64(seconds).map(Some).map_err(|_| "it is too long".into());
    }
    // jiff takes more than we promise: `1,500s` as a fraction, clock forms, signs and "ago".
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b". ".contains(&byte));
    let span = SpanParser::new().parse_span(text).ok().filter(|span| plain && !span.is_negative());
    let span = span.ok_or_else(|| format!("it is not a duration; {FORMS}"))?;
    match span.to_duration(SpanRelativeTo::days_are_24_hours()) {
        Ok(duration) => Ok(Some(duration.unsigned_abs())),
        Err(_) => Err("months and years have no fixed length; use days".into()),
    }
}

/// The seconds in a decimal number with perhaps one unit, as GNU `timeout` takes it.
fn as_for_timeout(text: &str) -> Option<f64> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0), ("", 1.0)];
    let (number, unit) =
        units.into_iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    let decimal = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    number.parse::<f64>().ok().filter(|_| decimal).map(|number| number * unit)
}

/// A short form for messages, to a precision that suits its size: `350ms`, `2.5s`, `1m30s`.
pub fn show(duration: Duration) -> String {
    let millis = duration.as_millis();
    if millis < 1000 {
        return format!("{millis}ms");
    }
    if millis < 10_000 {
        return format!("{}s", (millis / 100) as f64 / 10.0);
    }
    let whole = Duration::from_secs(duration.as_secs());
    SpanPrinter::new().spacing(Spacing::None).unsigned_duration_to_string(&whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_form_is_read() {
        let forms = [
            ("500ms", 500),
            ("90s", 90_000),
            ("1.5m", 90_000),
            ("1h30m", 5_400_000),
            ("2 min", 120_000),
            ("1d 12h", 129_600_000),
            ("7", 7_000),
            ("0.25", 250),
            (".5", 500),
            (".3s", 300),
            ("0.5d", 43_200_000),
            (" 0 ", 0),
        ];
        for (text, millis) in forms {
            assert_eq!(parse(text), Ok(Some(Duration::from_millis(millis))), "{text}");
        }
        assert_eq!(parse("OFF"), Ok(None));
    }

    #[test]
    fn anything_else_is_refused() {
        let huge = "9".repeat(40);
        for text in [
            "", ".", "-1", "-5s", "soon", "1e3", "inf", "nan", "5x", "1,5s", "5M", "1y", "5s ago",
            "1:30:00", &huge,
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_shown_briefly() {
        let shown = [350, 2_011, 2_560, 120_010, 90_000].map(Duration::from_millis).map(show);
        assert_eq!(shown, ["350ms", "2s", "2.5s", "2m", "1m30s"]);
    }
}
