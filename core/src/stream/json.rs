//! Looks at JSON in place: it is validated and sliced, and nothing is copied or decoded.
//!
//! A dialect asks only whether a few members hold text. serde_json's typed path is slower to say
//! so, allocates for the nested members that it skips, and refuses a whole event for one member
//! of an unexpected type. The tests and the fuzzer hold this grammar to serde_json's.

use alloc::borrow::Cow;

use super::MAX_NESTING;

/// The members of `text` with these names, if it is a valid JSON object within the nesting limit.
#[inline]
pub(crate) fn members<'a, const N: usize>(text: &'a str, names: [&str; N]) -> Option<[Raw<'a>; N]> {
    let mut found = [Raw::NONE; N];
    let mut cursor = Cursor { text, at: 0, depth: 0 };
    cursor.object(|cursor, name| {
        let value = cursor.value()?;
        if let Some(at) = names.iter().position(|wanted| *wanted == name) {
            found[at] = value;
        }
        Some(())
    })?;
    cursor.peek().is_none().then_some(found)
}

/// The members of `text` with these names. All are empty if it is not a valid object.
pub(super) fn members_or_none<'a, const N: usize>(text: &'a str, names: [&str; N]) -> [Raw<'a>; N] {
    Raw(text).members(names)
}

/// All of `text`, if it is one valid value within the nesting limit.
pub(crate) fn whole(text: &str) -> Option<Raw<'_>> {
    let mut cursor = Cursor { text, at: 0, depth: 0 };
    cursor.value().filter(|_| cursor.peek().is_none())
}

/// A valid value of any type, still as it was written. One that is missing or null is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    const NONE: Self = Self("");
    /// Members that only label a delta. Providers repeat them in deltas that say nothing.
    const LABELS: [&'static str; 5] = ["type", "role", "id", "format", "mimeType"];

    /// Members that are not the model's words: they number, mark or sign a delta, or hold media.
    const NOT_WORDS: [&'static str; 9] = [
        "index",
        "thought",
        "call_id",
        "toolUseId",
        "signature",
        "thoughtSignature",
        "redactedContent",
        "inlineData",
        "data",
    ];

    pub(crate) fn json(self) -> &'a str {
        self.0
    }

    /// Its members with these names. All are empty if it is not an object.
    #[inline]
    pub(crate) fn members<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        members(self.0, names).unwrap_or([Self::NONE; N])
    }

    /// Whether it is an object with this member, even one that is null.
    pub(crate) fn has_member(self, wanted: &str) -> bool {
        let mut found = false;
        Cursor { text: self.0, at: 0, depth: 0 }.object(|cursor, name| {
            found |= name == wanted;
            cursor.value().map(drop)
        });
        found
    }

    /// Its items, if it is an array.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor { text: self.0, at: 0, depth: 0 };
        core::iter::from_fn(move || {
            cursor.take(if cursor.at == 0 { b'[' } else { b',' })?;
            cursor.value()
        })
    }

    pub(crate) fn is_present(self) -> bool {
        !self.0.is_empty()
    }

    /// Whether it is more than a placeholder, as some servers send `"error": ""` with success.
    pub(super) fn is_set(self) -> bool {
        !matches!(self.0, "" | "false" | "0" | "\"\"" | "{}" | "[]")
    }

    /// Its value if it is a whole number, and otherwise zero.
    pub(super) fn count(self) -> u64 {
        self.0.parse().unwrap_or(0)
    }

    /// Its value if it is a string, and otherwise the empty string.
    pub(crate) fn text(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|s| s.strip_suffix('"')) {
            None => Cow::Borrowed(""),
            Some(inner) if !inner.contains('\\') => Cow::Borrowed(inner),
            Some(inner) => serde_json::from_str(self.0).map_or(Cow::Borrowed(inner), Cow::Owned),
        }
    }

    /// Whether it is, or holds at any depth, a non-empty string that is not a label.
    #[inline]
    pub(super) fn has_text(self) -> bool {
        match self.0.as_bytes() {
            [b'"', text @ .., b'"'] => !text.is_empty(),
            [b'[' | b'{', ..] => self.holds_text(),
            _ => false,
        }
    }

    /// Gives `take` each string, number and boolean in it that the model wrote, still escaped.
    pub(super) fn words(self, take: &mut dyn FnMut(&str)) {
        match self.0.as_bytes() {
            [] | b"\"\"" => {}
            [b'"', ..] => take(&self.0[1..self.0.len() - 1]),
            [b'[', ..] => self.items().for_each(|item| item.words(take)),
            [b'{', ..] => {
                Cursor { text: self.0, at: 0, depth: 0 }.object(|cursor, name| {
                    let value = cursor.value()?;
                    // The model wrote all of a tool's arguments, whatever their names.
                    if matches!(name, "arguments" | "args") && value.0.starts_with('{') {
                        take(value.0);
                    } else if !Self::LABELS.contains(&name) && !Self::NOT_WORDS.contains(&name) {
                        value.words(take);
                    }
                    Some(())
                });
            }
            _ => take(self.0),
        }
    }

    fn holds_text(self) -> bool {
        let (mut cursor, mut labelled) = (Cursor { text: self.0, at: 0, depth: 0 }, false);
        while let Some(byte) = cursor.peek() {
            if byte != b'"' {
                cursor.at += 1;
            } else if let Some(string) = cursor.string() {
                if cursor.take(b':').is_some() {
                    labelled = Self::LABELS.contains(&string);
                } else if !string.is_empty() && !labelled {
                    return true;
                }
            }
        }
        false
    }
}

/// The grammar of RFC 8259. Each method consumes what it names, or gives `None`.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn value(&mut self) -> Option<Raw<'a>> {
        let (first, start) = (self.peek()?, self.at);
        self.skip_value(first)?;
        if first == b'n' { Some(Raw::NONE) } else { self.text.get(start..self.at).map(Raw) }
    }

    #[inline(always)]
    fn skip_value(&mut self, first: u8) -> Option<()> {
        match first {
            b'"' => self.skip_string().map(drop),
            b'{' | b'[' => self.container(first),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'n' => self.word("null"),
            _ => self.number(),
        }
    }

    fn container(&mut self, open: u8) -> Option<()> {
        let is_object = open == b'{';
        self.sequence(open, if is_object { b'}' } else { b']' }, |cursor| {
            if is_object {
                cursor.skip_string()?;
                cursor.take(b':')?;
            }
            let first = cursor.peek()?;
            cursor.skip_value(first)
        })
    }

    /// Calls `member` with each name, as it was written, to consume that member's value.
    #[inline]
    fn object(&mut self, mut member: impl FnMut(&mut Self, &'a str) -> Option<()>) -> Option<()> {
        self.sequence(b'{', b'}', |cursor| {
            let name = cursor.string()?;
            cursor.take(b':')?;
            member(cursor, name)
        })
    }

    #[inline]
    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.take(open).filter(|()| self.depth < MAX_NESTING)?;
        if self.take(close).is_some() {
            return Some(());
        }
        self.depth += 1;
        loop {
            item(self)?;
            if self.take(b',').is_none() {
                self.depth -= 1;
                return self.take(close);
            }
        }
    }

    /// Gives what stands between the quotes.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        let start = self.skip_string()?;
        self.text.get(start..self.at - 1)
    }

    /// Gives where its text starts.
    #[inline(always)]
    fn skip_string(&mut self) -> Option<usize> {
        self.take(b'"')?;
        let start = self.at;
        loop {
            self.at += plain_run(self.rest());
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
        self.at += 1;
        Some(start)
    }

    fn number(&mut self) -> Option<()> {
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        Some(())
    }

    fn digits(&mut self) -> Option<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }

    #[inline]
    fn skip(&mut self, any_of: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| any_of.iter().any(|b| b == byte));
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn word(&mut self, word: &str) -> Option<()> {
        self.rest().starts_with(word.as_bytes()).then(|| self.at += word.len())
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte @ 0x21.. => return Some(byte),
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
fn plain_run(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte that is less than `bound`, and of none before it.
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES * 0x80);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);

    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let stops = below(word, 0x20) | equal(word, b'"') | equal(word, b'\\');
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..0x20 | b'"' | b'\\');
    words.len() * 8 + tail.iter().take_while(is_plain).count()
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use serde::de::IgnoredAny;

    use super::members;

    #[test]
    fn every_change_of_one_byte_is_valid_exactly_when_serde_json_says_so() {
        let valid =
            r#"{"a":[1,-0.5e+3,10E2,true,false,null,{},[ ]], "é" :"a long \"text\\\u00e9\n" }"#;
        for at in 1..=valid.len() {
            let (head, tail) = valid.as_bytes().split_at(at);
            let rest = tail.get(1..).unwrap_or_default();
            let changes =
                (0..128).flat_map(|b| [[head, &[b], tail].concat(), [head, &[b], rest].concat()]);
            for text in changes.chain([Vec::from(head), [head, rest].concat()]) {
                let Ok(text) = str::from_utf8(&text) else { continue };
                let expected = serde_json::from_str::<IgnoredAny>(text).is_ok();
                assert_eq!(members(text, ["a"]).is_some(), expected, "{text}");
            }
        }
    }
}
