//! Durations as people write and read them.

use std::time::Duration;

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
    let bare = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if let Some(seconds) = text.parse().ok().filter(|_| bare) {
        return Duration::try_from_secs_f64(seconds).map(Some).map_err(|_| "it is too long".into());
    }
    // To humantime that is months, and to most people who type it, minutes.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err("`M` is ambiguous; write `m` for minutes".into());
    }
    match humantime::parse_duration(text) {
        Ok(duration) => Ok(Some(duration)),
        Err(humantime::DurationError::NumberOverflow) => Err("it is too long or too fine".into()),
        Err(_) => Err(format!("it is not a duration; {FORMS}")),
    }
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
    humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string().replace(' ', "")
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
            ("7", 7_000),
            ("0.25", 250),
            (".5", 500),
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
        for text in ["", ".", "-1", "-5s", "soon", "1e3", "inf", "nan", "5x", "1,5s", "5M", &huge] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_shown_briefly() {
        let shown = [350, 2_011, 2_560, 120_010, 90_000].map(Duration::from_millis).map(show);
        assert_eq!(shown, ["350ms", "2s", "2.5s", "2m", "1m30s"]);
    }
}
