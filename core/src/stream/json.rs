//! Looks at JSON in place. Dialects ask only whether text is there, so none is copied or decoded.

use alloc::borrow::Cow;
use core::fmt;
use core::marker::PhantomData;

use memchr::memchr;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MAX_NESTING;

/// Reads `text` if it is a valid JSON object of the right shape, within the nesting limit.
pub(super) fn object<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    if !text.trim_ascii_start().starts_with('{') || is_too_deep(text.as_bytes()) {
        return None;
    }
    serde_json::from_str(text).ok()
}

fn is_too_deep(mut text: &[u8]) -> bool {
    // Each level takes two bytes, so the usual event needs no scan.
    if text.len() <= 2 * MAX_NESTING {
        return false;
    }
    let mut brackets = Brackets::default();
    while let (used, Scan::LineEnd) = brackets.scan(text) {
        text = &text[used..];
    }
    brackets.deepest > MAX_NESTING
}

/// A member of any type, still as it was written. One that is missing or null is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Raw<'a>(&'a str);

impl<'a, 'de: 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Option::<&RawValue>::deserialize(deserializer)?;
        Ok(Self(value.map_or("", RawValue::get)))
    }
}

impl<'a> Raw<'a> {
    /// Members that only label a delta. Providers repeat them in deltas that say nothing.
    const LABELS: [&'static str; 5] = ["type", "role", "id", "format", "mimeType"];

    pub(super) fn json(self) -> &'a str {
        self.0
    }

    pub(super) fn is_present(self) -> bool {
        !self.0.is_empty()
    }

    /// Whether it is more than a placeholder, as some servers send `"error": ""` with success.
    pub(super) fn is_set(self) -> bool {
        !matches!(self.0, "" | "false" | "0" | "\"\"" | "{}" | "[]")
    }

    pub(super) fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// Its value if it is a whole number, and otherwise zero.
    pub(super) fn count(self) -> u64 {
        self.0.parse().unwrap_or(0)
    }

    /// Its value if it is a string, and otherwise the empty string.
    pub(super) fn text(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|s| s.strip_suffix('"')) {
            None => Cow::Borrowed(""),
            Some(inner) if !inner.contains('\\') => Cow::Borrowed(inner),
            Some(inner) => serde_json::from_str(self.0).map_or(Cow::Borrowed(inner), Cow::Owned),
        }
    }

    /// Whether it is, or holds at any depth, a non-empty string that is not a label.
    pub(super) fn has_text(self) -> bool {
        let (mut rest, mut labelled) = (self.0.as_bytes(), false);
        while let Some(open) = memchr(b'"', rest) {
            let inner = &rest[open + 1..];
            let Some(length) = closing_quote(inner, &mut false) else {
                break;
            };
            rest = inner[length + 1..].trim_ascii_start();
            if rest.starts_with(b":") {
                labelled = Self::LABELS.iter().any(|l| l.as_bytes() == &inner[..length]);
            } else if length > 0 && !labelled {
                return true;
            }
        }
        false
    }
}

/// An array whose items are folded into `A` as they are read, so that none is stored.
#[derive(Default)]
pub(super) struct Folded<A>(pub(super) A);

pub(super) trait Fold<'de>: Default {
    type Item: Deserialize<'de>;

    fn add(&mut self, item: Self::Item);
}

impl<'de, A: Fold<'de>> Deserialize<'de> for Folded<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(FoldVisitor(PhantomData))
    }
}

struct FoldVisitor<A>(PhantomData<A>);

impl<'de, A: Fold<'de>> Visitor<'de> for FoldVisitor<A> {
    type Value = Folded<A>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<Folded<A>, S::Error> {
        let mut folded = A::default();
        while let Some(item) = items.next_element()? {
            folded.add(item);
        }
        Ok(Folded(folded))
    }
}

/// Finds where a JSON object ends, across any number of pieces and in constant memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Brackets {
    depth: usize,
    deepest: usize,
    in_string: bool,
    escaped: bool,
}

/// Why a scan stopped.
pub(super) enum Scan {
    /// The input ran out.
    More,
    /// A line ended, and the object goes on.
    LineEnd,
    /// A line ended inside a string, which JSON forbids.
    Broken,
    Closed,
}

impl Brackets {
    /// Gives how much of `input` belongs to the object, and why the scan stopped there.
    pub(super) fn scan(&mut self, input: &[u8]) -> (usize, Scan) {
        let mut used = 0;
        while let Some(&byte) = input.get(used) {
            if self.in_string {
                let Some(length) = closing_quote(&input[used..], &mut self.escaped) else {
                    break;
                };
                used += length + 1;
                if input[used - 1] == b'\n' {
                    return (used, Scan::Broken);
                }
                self.in_string = false;
                continue;
            }
            used += 1;
            match byte {
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    self.depth = self.depth.saturating_add(1);
                    self.deepest = self.deepest.max(self.depth);
                }
                b'}' | b']' if self.depth <= 1 => return (used, Scan::Closed),
                b'}' | b']' => self.depth -= 1,
                b'\r' | b'\n' => return (used, Scan::LineEnd),
                _ => {}
            }
        }
        (input.len(), Scan::More)
    }
}

/// Finds the quote that closes a string, or the line feed that breaks it.
///
/// `escaped` carries a backslash at the end of one piece over to the next.
fn closing_quote(input: &[u8], escaped: &mut bool) -> Option<usize> {
    let mut at = 0;
    loop {
        if *escaped {
            at += usize::from(*input.get(at)? != b'\n');
            *escaped = false;
        }
        at += memchr::memchr3(b'"', b'\\', b'\n', &input[at..])?;
        if input[at] != b'\\' {
            return Some(at);
        }
        at += 1;
        *escaped = true;
    }
}
