//! Keeping secrets in command lines out of messages and reports.

const MASK: &str = "***";
const SECRET_NAMES: [&str; 6] = ["key", "token", "secret", "password", "passwd", "authorization"];

/// Masks what looks like a secret: a URL's password, and the value of a flag, header or variable
/// whose name suggests one. A secret with no such sign cannot be recognised.
pub fn redact(command: &str) -> String {
    let mut words = Vec::new();
    let mut value_follows = false;
    for word in command.split(' ') {
        let scheme = ["bearer", "basic"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
        if value_follows && !scheme && !word.starts_with('-') {
            words.push(MASK.to_owned());
            value_follows = false;
            continue;
        }
        let names_a_value = word.ends_with(':') || (word.starts_with('-') && !word.contains('='));
        value_follows = (scheme && value_follows)
            || (names_a_value && is_secret(word))
            || matches!(word, "-u" | "--user") && command.contains("curl");
        words.push(mask_assignments(&mask_password(word)));
    }
    words.join(" ")
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches([':', '"', '\'']);
    SECRET_NAMES.iter().any(|secret| name.ends_with(secret))
}

/// `scheme://user:password@host`.
fn mask_password(word: &str) -> String {
    let masked = word.split_once("://").and_then(|(scheme, rest)| {
        let (userinfo, host) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}:{MASK}@{host}", userinfo.split_once(':')?.0))
    });
    masked.unwrap_or_else(|| word.to_owned())
}

/// `name=value` and `name:value`, alone or in a query string.
fn mask_assignments(word: &str) -> String {
    let mask = |piece: &str| {
        let mut separators = piece.match_indices(['=', ':']).map(|(at, _)| at);
        let at = separators.find(|at| is_secret(&piece[..*at]) && at + 1 < piece.len());
        at.map_or_else(|| piece.to_owned(), |at| format!("{}{MASK}", &piece[..=at]))
    };
    word.split('&').map(mask).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        let cases = [
            ("curl -H Authorization: Bearer sk-1 -d x", "curl -H Authorization: Bearer *** -d x"),
            (
                "curl -H x-api-key: sk-1 -H x-api-key:sk-2",
                "curl -H x-api-key: *** -H x-api-key:***",
            ),
            (
                "curl -u me:pw http://h/v1?key=abc&alt=sse",
                "curl -u *** http://h/v1?key=***&alt=sse",
            ),
            ("psql postgres://me:p@ss@db/app", "psql postgres://me:***@db/app"),
            (
                "app --token abc --db-password=abc API_KEY=abc",
                "app --token *** --db-password=*** API_KEY=***",
            ),
        ];
        for (command, masked) in cases {
            assert_eq!(redact(command), masked);
        }
    }

    #[test]
    fn ordinary_commands_are_unchanged() {
        for command in ["make -j8 test", "python -u run.py --max-tokens 5", "ssh git@host:a  b"] {
            assert_eq!(redact(command), command);
        }
    }
}
