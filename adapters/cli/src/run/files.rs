//! The files that a run writes, which must not be each other.

use std::path::{Path, PathBuf};

use crate::status::Failure;

/// Whether `path` names a device, a pipe or one of our own descriptors.
pub fn is_stream(path: &Path) -> bool {
    let ours = ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"];
    ours.iter().any(|it| path.starts_with(it)) || path.metadata().is_ok_and(|it| !it.is_file())
}

/// Checks the flags that name files, before any of those is created.
pub fn check(flags: &[(&str, &Option<PathBuf>)]) -> Result<(), Failure> {
    let mut taken: Vec<(&str, PathBuf)> = Vec::new();
    for &(flag, path) in flags {
        let Some(path) = path.as_deref().filter(|path| !is_stream(path)) else { continue };
        if path == Path::new("-") {
            return Err(Failure::ours(format!("{flag} does not take `-`; name the file")));
        }
        // A folder that is missing is reported when the file is opened.
        let Some(path) = resolve(path) else { continue };
        if let Some((other, _)) = taken.iter().find(|(_, other)| *other == path) {
            return Err(Failure::ours(format!(
                "{flag} needs a file of its own, not that of {other}"
            )));
        }
        taken.push((flag, path));
    }
    Ok(())
}

fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    })
}
