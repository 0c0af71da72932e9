//! A read of the schema. `SELECT 1` would succeed on any file at all.

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rusqlite::{Connection, OpenFlags};
use tokio::task::JoinSet;

use super::{Failure, Probe, Target, Test, UrlError, blocking};

/// How long a writer's lock is waited for: within the default timeout, since nothing can
/// interrupt the wait.
const BUSY_WAIT: Duration = Duration::from_millis(1500);

struct Sqlite(PathBuf);

/// Reads what follows `sqlite:`, in which options for the application's own client are ignored.
///
/// SQLAlchemy reads `sqlite:///a.db` as relative, and others as `/a.db`. It is relative here if
/// that is beyond doubt: after a driver, which only SQLAlchemy has, or with a leading `.` or `..`.
pub(super) fn parse(rest: &str, has_driver: bool) -> Result<Probe, UrlError> {
    let is_encoded = rest.starts_with("//") || rest.starts_with("file:");
    let is_relative =
        |path: &&str| has_driver || ["./", "../", "file:"].iter().any(|it| path.starts_with(it));
    let relative = rest.strip_prefix("///").filter(is_relative);
    let rest = relative.or(rest.strip_prefix("//")).unwrap_or(rest);
    let (file, options) = rest.split_once('?').unwrap_or((rest, ""));
    let file = file.strip_prefix("file:").unwrap_or(file);
    let file = if is_encoded { percent_decode_str(file).decode_utf8_lossy() } else { file.into() };
    if file.trim_start_matches('/') == ":memory:"
        || options.split('&').any(|option| option == "mode=memory")
        || is_encoded && file.is_empty()
    {
        return Ok(Probe::not_configured());
    }
    let path = path::absolute(&*file)
        .map_err(|error| UrlError::Malformed(format!("the URL must be sqlite:PATH: {error}")))?;
    Ok(Probe::of(Sqlite(path)))
}

impl Target for Sqlite {
    fn test<'a>(&'a self, tail: &'a mut JoinSet<()>) -> Test<'a> {
        let path = self.0.clone();
        Box::pin(blocking(tail, move || read_schema(&path)))
    }
}

fn read_schema(path: &Path) -> Result<(), Failure> {
    let shown = path.display();
    let metadata = path.metadata().map_err(|error| match path.strip_prefix("/") {
        Ok(relative) if relative.is_file() => {
            let relative = relative.display();
            format!("{shown}: {error}; for the file in this folder, write sqlite:///./{relative}")
        }
        _ => format!("{shown}: {error}"),
    })?;
    if !metadata.is_file() {
        return Err(format!("{shown} is not a regular file").into());
    }
    // Read-only, so that the file is never created and no checkpoint locks the application out.
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(BUSY_WAIT)?;
    Ok(database.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?)
}
