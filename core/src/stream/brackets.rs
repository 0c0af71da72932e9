//! Finds where a bare JSON object ends, across any number of pieces and in constant memory.

/// Where a scan stands inside an object.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Brackets {
    depth: usize,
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
                b'{' | b'[' => self.depth = self.depth.saturating_add(1),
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
