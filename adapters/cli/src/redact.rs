//! Keeping secrets in command lines out of messages and reports.

const MASK: &str = "***";
const SECRET_NAMES: [&str; 6] = ["key", "token", "secret", "password", "passwd", "authorization"];

/// Masks what looks like a secret: a URL's password, and the value of a flag, header or variable
/// whose name suggests one. A secret with no such sign cannot be recognised.
pub fn redact(args: impl IntoIterator<Item: AsRef<str>>) -> String {
    let args: Vec<_> = args.into_iter().collect();
    let curl = args.iter().any(|arg| arg.as_ref().contains("curl"));
    let (mut shown, mut value_follows) = (Vec::new(), false);
    for arg in &args {
        // An argument may be one value, spaces and all, or a script in which quotes bound values.
        let mut words = arg.as_ref().split(' ').enumerate();
        let mut one_value = value_follows;
        while let Some((place, word)) = words.next() {
            let scheme = ["bearer", "basic"].iter().any(|it| word.eq_ignore_ascii_case(it));
            let is_value = value_follows && !scheme && !word.starts_with('-');
            let masked =
                if is_value { MASK.into() } else { mask_assignments(&mask_password(word)) };
            let names_a_value =
                word.ends_with(':') || (word.starts_with('-') && !word.contains('='));
            value_follows = !is_value
                && ((scheme && value_follows)
                    || (names_a_value && is_secret(word))
                    || (curl && matches!(word, "-u" | "--user")));
            one_value |= place == 0 && (value_follows || masked.ends_with(MASK));
            if masked != word && one_value {
                words.by_ref().for_each(drop);
            } else if let Some(quote) = open_quote(word).filter(|_| masked != word) {
                words.find(|(_, word)| word.contains(quote));
            }
            shown.push(masked);
        }
    }
    shown.join(" ")
}

/// The quote that a word, or the value in it, begins with and does not close.
fn open_quote(word: &str) -> Option<char> {
    let opens = |quote: &char| word.starts_with(*quote) || word.contains(&format!("={quote}"));
    ['\'', '"'].into_iter().filter(opens).find(|quote| word.matches(*quote).count() == 1)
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
            assert_eq!(redact(command.split(' ')), masked);
            assert_eq!(redact([command]), masked);
        }
    }

    #[test]
    fn a_secret_with_spaces_is_masked_to_its_end() {
        let cases: [(&[&str], &str); 5] = [
            (&["app", "--password", "a b", "file"], "app --password *** file"),
            (&["env", "PGPASSWORD=a b", "psql"], "env PGPASSWORD=*** psql"),
            (&["curl", "-H", "Authorization: Digest a b", "u"], "curl -H Authorization: *** u"),
            (&["sh", "-c", "app --token 'a b c' file"], "sh -c app --token *** file"),
            (&["sh", "-c", "cd x; KEY=\"a b\" make"], "sh -c cd x; KEY=*** make"),
        ];
        for (args, masked) in cases {
            assert_eq!(redact(args), masked);
        }
    }

    #[test]
    fn ordinary_commands_are_unchanged() {
        for command in ["make -j8 test", "python -u run.py --max-tokens 5", "ssh git@host:a  b"] {
            assert_eq!(redact([command]), command);
        }
    }
}
