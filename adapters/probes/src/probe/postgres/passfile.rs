//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The password on the first line that matches `wanted`, if the file is one that libpq would read.
pub(super) fn look_up(path: &Path, wanted: [&str; 4]) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|it| it.is_file() && it.permissions().mode() & 0o077 == 0)?;
    let file = fs::read(path).ok()?;
    let lines = file.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).find_map(|mut line| {
        for wanted in wanted {
            let any = line.starts_with(b"*:");
            if take_field(&mut line) != wanted.as_bytes() && !any {
                return None;
            }
        }
        Some(take_field(&mut line)).filter(|password| !password.is_empty())
    })
}

fn take_field(line: &mut &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    while let Some(&byte) = line.split_off_first() {
        match byte {
            b':' => break,
            b'\\' => field.push(line.split_off_first().map_or(byte, |escaped| *escaped)),
            _ => field.push(byte),
        }
    }
    field
}
