//! Keeping secrets in command lines out of messages and reports.

use std::ops::Range;

use unwedge_driver::Member;

const MASK: &str = "***";
const SECRET_NAMES: [&str; 6] = ["key", "token", "secret", "password", "passwd", "authorization"];
/// Words that say what kind of credential follows them in a header.
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
const QUOTES: [char; 2] = ['\'', '"'];
/// How much of a process's command line is shown.
const LONGEST_COMMAND: usize = 512;

/// The start of a process's command line. It is cut only after it has been masked, because a
/// secret that has been cut may no longer look like one.
pub fn command_of(member: &Member) -> String {
    let command = redact(unwedge_driver::internal::whole_args(member));
    (0..=LONGEST_COMMAND).rev().find_map(|end| command.get(..end)).unwrap_or_default().into()
}

/// Masks what looks like a secret: a URL's password, and the value of a flag, header or variable
/// whose name suggests one. A secret with no such sign cannot be recognised.
///
/// An argument may be one value, spaces and all, or a script in which quotes bound the values.
pub fn redact(args: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut masker = Masker::default();
    for (index, arg) in args.into_iter().enumerate() {
        if index > 0 {
            masker.shown.push(' ');
        }
        masker.argument(arg.as_ref());
    }
    masker.shown
}

/// As [`redact`], but with quotes around each argument that a shell would need them for.
pub fn redact_quoted(args: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut masker = Masker::default();
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=:,./@%^".contains(c);
    let quoted = |arg: String| {
        if !arg.is_empty() && arg.replace(MASK, "").chars().all(is_plain) {
            arg
        } else if arg.contains('\'') && !arg.contains(['"', '$', '`', '\\', '!']) {
            format!("\"{arg}\"")
        } else {
            format!("'{}'", arg.replace('\'', r"'\''"))
        }
    };
    let masked = args.into_iter().map(|arg| {
        masker.argument(arg.as_ref());
        std::mem::take(&mut masker.shown)
    });
    masked.map(quoted).collect::<Vec<_>>().join(" ")
}

#[derive(Default)]
struct Masker {
    shown: String,
    curl: bool,
    /// How far the value reaches, if the next word begins one.
    awaited: Option<Reach>,
    /// Whether that value may have a scheme before it.
    authorization: bool,
}

/// Where a value ends.
#[derive(Clone, Copy)]
enum Reach {
    /// With the word, as a shell reads it from within this quote, which opened before the name.
    Word(Option<char>),
    Argument,
}

/// Where a shell stands as it reads a word.
#[derive(Default)]
struct Quoting {
    quote: Option<char>,
    escaped: bool,
}

impl Quoting {
    /// Reads the next character, and returns whether that ends the word.
    fn ends_at(&mut self, c: char) -> bool {
        match c {
            _ if std::mem::take(&mut self.escaped) => {}
            '\\' if self.quote != Some('\'') => self.escaped = true,
            _ if self.quote == Some(c) => self.quote = None,
            _ if self.quote.is_some() => {}
            '\'' | '"' => self.quote = Some(c),
            _ => return c.is_whitespace(),
        }
        false
    }
}

impl Masker {
    fn argument(&mut self, text: &str) {
        self.awaited = self.awaited.map(|_| Reach::Argument);
        let mut done = 0;
        while let Some(word) = next_word(text, done) {
            self.shown += &text[done..word.start];
            let is_scheme = |scheme: &&str| text[word.clone()].eq_ignore_ascii_case(scheme);
            done = match self.awaited {
                Some(_)
                    if std::mem::take(&mut self.authorization) && SCHEMES.iter().any(is_scheme) =>
                {
                    self.shown += &text[word.clone()];
                    word.end
                }
                Some(reach) => self.mask(text, word.start, reach),
                None => self.word(text, word, done == 0),
            };
        }
        self.shown += &text[done..];
    }

    /// Shows a word that does not begin a value, and returns where to go on.
    fn word(&mut self, text: &str, Range { start, end }: Range<usize>, first: bool) -> usize {
        let word = &text[start..end];
        let reach = |quoting: &Quoting| match quoting.quote {
            quote if !first || quote.is_some_and(|it| word.starts_with(it)) => Reach::Word(quote),
            _ => Reach::Argument,
        };
        self.curl |= word.contains("curl");
        if let Some(flag) = curl_user_start(word).filter(|_| self.curl) {
            let mut quoting = Quoting::default();
            word[..flag].chars().for_each(|c| _ = quoting.ends_at(c));
            self.shown += &word[..flag];
            self.awaited = Some(reach(&quoting));
            return start + flag;
        }
        let (password, mut in_query) = (url_password(word), false);
        let (mut done, mut at, mut quoting) = (0, 0, Quoting::default());
        while let Some(&byte) = word.as_bytes().get(at) {
            at += 1;
            in_query |= byte == b'?';
            quoting.ends_at(byte.into());
            let secret_ends = match &password {
                Some(password) if at == password.start => password.end,
                _ if !follows_secret_name(word, at - 1) => continue,
                _ if at == word.len() => {
                    // In a shell, `KEY= make` gives the variable no value.
                    let has_value = byte != b'=' || text[end..].trim_start().starts_with(QUOTES);
                    self.awaited = has_value.then(|| reach(&quoting));
                    self.authorization = ends_with(&word[..at - 1], "authorization");
                    break;
                }
                _ if in_query && !word[at..].trim_start_matches('\\').starts_with(QUOTES) => {
                    word[at..].find('&').map_or(word.len(), |length| at + length)
                }
                _ => {
                    self.shown += &word[done..at];
                    return self.mask(text, start + at, reach(&quoting));
                }
            };
            self.shown += &word[done..at];
            self.shown += MASK;
            (done, at) = (secret_ends, secret_ends);
        }
        self.shown += &word[done..];
        let sign = if is_secret(word) { assignment_length(&text[end..]) } else { 0 };
        if sign > 0 || is_secret_flag(word) {
            (self.awaited, self.authorization) = (Some(reach(&quoting)), false);
        }
        self.shown += &text[end..end + sign];
        end + sign
    }

    /// Masks the value that begins at `start`, and returns where it ends.
    fn mask(&mut self, text: &str, start: usize, reach: Reach) -> usize {
        self.shown += MASK;
        let value = match reach {
            Reach::Word(quote) => shell_word(&text[start..], quote),
            Reach::Argument => &text[start..],
        };
        // After a switch such as `--no-password`, that was the next name and not a value.
        let is_name = is_secret_flag(value)
            || value.len().checked_sub(1).is_some_and(|last| follows_secret_name(value, last));
        self.awaited = is_name.then_some(Reach::Word(None));
        self.authorization = ends_with(value.trim_end_matches(':'), "authorization");
        start + value.len()
    }
}

/// The first word of `text`, which begins within `quote`, less that quote if it ends the word.
fn shell_word(text: &str, quote: Option<char>) -> &str {
    // A quote is escaped only within another, which may have opened in an earlier word.
    let quote = quote.or(text.starts_with("\\\"").then_some('"'));
    let mut quoting = Quoting { quote, escaped: false };
    let word = text.split(|c| quoting.ends_at(c)).next().unwrap_or(text);
    quote.and_then(|it| word.strip_suffix(it)).unwrap_or(word)
}

/// The next run of characters that are not white space or a line's continuation.
fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let is_gap = |&(at, c): &(usize, char)| {
        c.is_whitespace() || c == '\\' && text[from + at + 1..].starts_with(['\n', '\r'])
    };
    let mut rest = text[from..].char_indices();
    let start = from + rest.find(|it| !is_gap(it))?.0;
    Some(start..rest.find(is_gap).map_or(text.len(), |(at, _)| from + at))
}

/// Whether the byte `at` of `word` parts a secret's name from its value, as in `key=`, `key:` and
/// a list's `"--key",`.
fn follows_secret_name(word: &str, at: usize) -> bool {
    match word.as_bytes()[at] {
        b'=' | b':' => is_secret(&word[..at]),
        b',' => word[..at].ends_with(QUOTES) && is_secret(&word[..at]),
        _ => false,
    }
}

/// The length of the spaces and the sign, such as `=`, `:` or `=>`, that begin `text`, or 0.
fn assignment_length(text: &str) -> usize {
    let sign = text.trim_start_matches([' ', '\t']).strip_prefix(['=', ':']);
    sign.map_or(0, |rest| text.len() - rest.trim_start_matches(['=', '>']).len())
}

fn is_secret_flag(word: &str) -> bool {
    word.trim_start_matches(QUOTES).starts_with('-') && !word.contains('=') && is_secret(word)
}

fn is_secret(name: &str) -> bool {
    SECRET_NAMES.iter().any(|secret| ends_with(name, secret))
}

fn ends_with(name: &str, ending: &str) -> bool {
    let name = name.trim_end_matches(['"', '\'', '\\']).as_bytes();
    name.len()
        .checked_sub(ending.len())
        .is_some_and(|at| name[at..].eq_ignore_ascii_case(ending.as_bytes()))
}

/// The password of `scheme://user:password@host`.
fn url_password(word: &str) -> Option<Range<usize>> {
    let (user, host) = (word.find("://")? + "://".len(), word.rfind('@')?);
    Some(user + word.get(user..host)?.find(':')? + 1..host)
}

/// Where curl's `user:password` begins, if `word` is or begins with the flag for it.
fn curl_user_start(word: &str) -> Option<usize> {
    let bare = word.trim_start_matches(QUOTES);
    let name = bare.trim_end_matches(|c| c == ',' || QUOTES.contains(&c));
    let length = curl_user_flag(name)?;
    Some(if length < name.len() { word.len() - bare.len() + length } else { word.len() })
}

/// The length of the flag at the start of `word`, if curl takes `user:password` after it.
fn curl_user_flag(word: &str) -> Option<usize> {
    let long = |flag: &str| match word.strip_prefix(flag)? {
        "" => Some(flag.len()),
        rest => rest.starts_with('=').then_some(flag.len() + 1),
    };
    // It may follow flags that take no value, as in `-fsSLu`.
    let short = || {
        let rest = word
            .strip_prefix('-')?
            .trim_start_matches(['f', 's', 'S', 'L', 'k', 'v', 'i', 'I', 'N', '#']);
        rest.starts_with(['u', 'U']).then_some(word.len() - rest.len() + 1)
    };
    long("--user").or_else(|| long("--proxy-user")).or_else(short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        let cases = [
            ("app --no-password --token abc x", "app --no-password *** *** x"),
            ("curl -Iu me:pw x", "curl -Iu *** x"),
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
    fn a_value_is_found_across_any_white_space_and_masked_whatever_it_holds() {
        let cases: [(&[&str], &str); 10] = [
            (&["sh", "-c", ": --token \\\n  abc; x"], "sh -c : --token \\\n  *** x"),
            (&["sh", "-c", ": --token \t abc x"], "sh -c : --token \t *** x"),
            (&["sh", "-c", ": --token a\\ b x"], "sh -c : --token *** x"),
            (
                &["sh", "-c", ": -H 'Authorization: token a b' x"],
                "sh -c : -H 'Authorization: token ***' x",
            ),
            (&["sh", "-c", ": \"app --password a\" x"], "sh -c : \"app --password ***"),
            (&["app", "--password=a&b", "x"], "app --password=*** x"),
            (
                &["app", "--password", "-a", "--secret", "basic", "x"],
                "app --password *** --secret *** x",
            ),
            (
                &["curl", "-ume:pw", "-sSu", "me:pw", "--user=me:pw"],
                "curl -u*** -sSu *** --user=***",
            ),
            (&["app", "-d", "{\"token\": \"a b\"}", "x"], "app -d {\"token\": *** x"),
            (&["app", "pg://me:a?key=b@db/?token=c&d"], "app pg://me:***@db/?token=***&d"),
        ];
        for (args, masked) in cases {
            assert_eq!(redact(args), masked);
        }
    }

    #[test]
    fn a_value_in_a_script_is_masked_however_it_is_quoted_and_spaced() {
        let cases = [
            (r#"wget --header="X-Api-Key: a b" u"#, r#"wget --header="X-Api-Key: ***" u"#),
            (r#"get http://h/?key="a b"&c u"#, "get http://h/?key=*** u"),
            (r#"post { "password" : "a b" }"#, r#"post { "password" : *** }"#),
            (r#"post "{\"token\": \"a b\"}" u"#, r#"post "{\"token\": ***" u"#),
            (r#"post "{ \"token\": \"a b\" }" u"#, r#"post "{ \"token\": ***" u"#),
            (r#"x; password = "a b"; y"#, "x; password = *** y"),
            (r#"x; password ='a b' y"#, "x; password =*** y"),
            (r#"x; password= "a b" y"#, "x; password= *** y"),
            (r#"x; :token => "a b" y"#, "x; :token => *** y"),
            (r#"x; run(["--token", "a b"]) y"#, r#"x; run(["--token", *** y"#),
            (r#"x; run(['app','--token','a b']) y"#, "x; run(['app','--token',*** y"),
            (r#"x; f("key", token: a) y"#, r#"x; f("key", *** *** y"#),
            (r#"curl "-u" "me:a b" "--user" me:a y"#, r#"curl "-u" *** "--user" *** y"#),
            (r#"x; run(["curl", "-u", "me:a b"]) y"#, r#"x; run(["curl", "-u", *** y"#),
            (r#"env "KEY="a y"#, r#"env "KEY=*** y"#),
        ];
        for (script, masked) in cases {
            assert_eq!(redact([script]), masked);
        }
    }

    #[test]
    fn the_longest_arguments_take_no_noticeable_time() {
        let start = std::time::Instant::now();
        for unit in [":", "{\"a\":1},", "?key=a&", "\"", "\":", "a ", "\\\n", "://@", "é'", "key "]
        {
            assert!(!redact([unit.repeat(128 * 1024 / unit.len())]).is_empty());
        }
        assert!(start.elapsed().as_secs() < 10, "masking is no longer linear");
    }

    #[test]
    fn quoting_is_kept_and_hides_no_secret_from_the_mask() {
        let args = ["sh", "-c", "a 'b' c", "", "$x", "it's $x", "--password", "a b"];
        let shown = r#"sh -c "a 'b' c" '' '$x' 'it'\''s $x' --password ***"#;
        assert_eq!(redact_quoted(args), shown);
    }

    #[test]
    fn ordinary_commands_are_unchanged() {
        for command in [
            "make -j8 test",
            "python -u run.py --max-tokens 5",
            "ssh git@host:a  b",
            "env KEY= make",
            "sort --fields key,name the key file",
        ] {
            assert_eq!(redact([command]), command);
        }
    }
}
