//! Reading a journal's file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use unwedge_core::journal::{End, Mode, Reader, Record};

use super::{Error, ErrorKind};

const CHUNK: usize = 16 * 1024;

/// The records of a journal's file, read a little at a time. It ends after the first error.
///
/// It takes no lock. If the journal is being written, its last record may be found torn.
#[derive(Debug)]
pub struct Records {
    path: PathBuf,
    file: File,
    reader: Reader,
    failed: bool,
}

impl Records {
    /// Opens a journal, or a pipe that carries one. [`Mode::Delta`] reads both modes.
    ///
    /// # Errors
    /// If the file cannot be opened.
    pub fn open(path: impl AsRef<Path>, mode: Mode) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| Error::new(path, error))?;
        Ok(Self { path: path.into(), file, reader: Reader::new(mode), failed: false })
    }

    /// Checks whatever has not been read, and says how the file ends.
    ///
    /// # Errors
    /// If any of the file was refused or cannot be read.
    pub fn finish(self) -> Result<End, Error> {
        read_through(&self.file, self.reader).map_err(|kind| Error::new(&self.path, kind))
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let next = next_record(&self.file, &mut self.reader);
        self.failed = next.is_err();
        next.map_err(|kind| Error::new(&self.path, kind)).transpose()
    }
}

pub(super) fn read_through(file: &File, mut reader: Reader) -> Result<End, ErrorKind> {
    while next_record(file, &mut reader)?.is_some() {}
    Ok(reader.finish()?)
}

pub(super) fn next_record(
    mut file: &File,
    reader: &mut Reader,
) -> Result<Option<Record>, ErrorKind> {
    loop {
        if let Some(record) = reader.poll_record()? {
            return Ok(Some(record));
        }
        let mut chunk = [0; CHUNK];
        match file.read(&mut chunk) {
            Ok(0) => return Ok(None),
            Ok(length) => reader.receive(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}
