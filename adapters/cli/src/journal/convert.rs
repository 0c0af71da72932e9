//! `unwedge journal convert`.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use clap::Args;
use unwedge_driver::journal::{Converter, Mode, Records};

use crate::status::{Failure, Status};

#[derive(Debug, Args)]
pub struct ConvertArgs {
    /// The mode of the copy
    #[arg(long, value_name = "MODE", value_parser = super::modes())]
    to: Mode,
    /// The journal to read; it is not changed
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to create; it must not exist
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

/// The copy appears whole or not at all.
pub fn convert(ConvertArgs { to, input, output }: &ConvertArgs) -> Result<Status, Failure> {
    let unwritable = |error| Failure::ours(format!("cannot write {}: {error}", output.display()));
    let refused = |error| Failure::ours(format!("cannot convert {}: {error}", input.display()));
    let unreadable = |error| Failure::ours(format!("cannot read {error}"));
    let mut records = Records::open(input, Mode::Delta).map_err(unreadable)?;
    if output.symlink_metadata().is_ok() {
        return Err(Failure::ours(format!("{} exists; name a new file", output.display())));
    }
    let output = std::path::absolute(output).map_err(unwritable)?;
    let folder = output.parent().unwrap_or(&output);
    // The folder is tried first, because tempfile's own errors quote its random name.
    folder.metadata().map_err(unwritable)?;
    let mut draft = tempfile::Builder::new();
    let draft = draft.prefix(".unwedge-").permissions(Permissions::from_mode(0o666));
    let mut draft = BufWriter::new(draft.tempfile_in(folder).map_err(unwritable)?);

    let (mut converter, mut bytes) = (Converter::new(*to), Vec::new());
    for record in &mut records {
        converter.handle(&record.map_err(unreadable)?, &mut bytes).map_err(refused)?;
        draft.write_all(&bytes).map_err(unwritable)?;
        bytes.clear();
    }
    let end = records.finish().map_err(unreadable)?;
    converter.finish(&mut bytes).map_err(refused)?;
    draft.write_all(&bytes).map_err(unwritable)?;
    let draft = draft.into_inner().map_err(|error| unwritable(error.into_error()))?;
    draft.as_file().sync_all().map_err(unwritable)?;
    draft.persist_noclobber(&output).map_err(|error| unwritable(error.error))?;
    if end.torn() > 0 {
        let torn = end.torn();
        let _ = writeln!(io::stderr(), "unwedge: left out an unfinished record of {torn} bytes");
    }
    Ok(Status::SUCCESS)
}
