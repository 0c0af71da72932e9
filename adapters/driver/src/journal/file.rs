//! A journal's file: its lock, appending whole records, and rotation.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use unwedge_core::journal::{Batch, End, JournalError, Mode, Reader};

use super::ErrorKind;
use super::records::{next_record, read_through};
use crate::sys::is_same_file;

/// Where the writer's thread puts its batches. Tests put a slow or failing one in a file's place.
pub(super) trait Disk: Send {
    /// Appends a batch, or as many of its records as can be written whole.
    fn append(&mut self, batch: &Batch) -> Result<(), ErrorKind>;

    /// The length of the current file, up to its last whole record.
    fn length(&self) -> u64;
}

pub(super) struct JournalFile {
    /// With no link in it, so that neither a link nor a change of folder misleads rotation.
    path: PathBuf,
    file: Locked,
    length: u64,
    /// Whether part of a record may follow `length`.
    torn: bool,
}

impl JournalFile {
    /// Changes nothing in an existing file unless `reader` accepts all of it.
    pub fn open(path: &Path, reader: Reader) -> Result<(Self, End), ErrorKind> {
        let file = Locked::open(path, File::options().create(true))?;
        let end = read_through(&file.0, reader)?;
        let path = fs::canonicalize(path)?;
        let mut journal = Self { path, file, length: end.length(), torn: end.torn() > 0 };
        journal.claim_older()?;
        journal.mend()?;
        Ok((journal, end))
    }

    fn mend(&mut self) -> io::Result<()> {
        if self.torn {
            self.file.0.set_len(self.length)?;
            self.torn = false;
        }
        Ok(())
    }

    /// The path of the rotated file, and a lock on the journal that is there now, if one is.
    fn claim_older(&self) -> Result<(PathBuf, Option<Locked>), ErrorKind> {
        let mut path = self.path.clone();
        path.as_mut_os_string().push(".1");
        let older = match Locked::open(&path, &mut File::options()) {
            Err(ErrorKind::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
                return Ok((path, None));
            }
            Err(ErrorKind::InUse | ErrorKind::NotAFile) => return Err(ErrorKind::InTheWay(path)),
            older => older?,
        };
        match next_record(&older.0, &mut Reader::new(Mode::Delta)) {
            Err(ErrorKind::Refused(JournalError::NotAJournal)) => Err(ErrorKind::InTheWay(path)),
            Err(error @ ErrorKind::Io(_)) => Err(error),
            _ => Ok((path, Some(older))),
        }
    }

    fn rotate(&mut self) -> Result<(), ErrorKind> {
        // If our file was moved or deleted, whatever has its name now is not ours to rename.
        if self.file.is_at(&self.path) {
            let (older, _claim) = self.claim_older()?;
            fs::rename(&self.path, older)?;
        }
        let file = Locked::open(&self.path, File::options().create(true))?;
        if file.0.metadata()?.len() > 0 {
            return Err(ErrorKind::InTheWay(self.path.clone()));
        }
        // Some file systems have no permissions to set, and that is no reason to lose records.
        let _ = self.file.0.metadata().and_then(|old| file.0.set_permissions(old.permissions()));
        (self.file, self.length) = (file, 0);
        Ok(())
    }
}

impl Disk for JournalFile {
    fn append(&mut self, batch: &Batch) -> Result<(), ErrorKind> {
        self.mend()?;
        if batch.rotates() {
            self.rotate()?;
        }
        let mut written = 0;
        while written < batch.bytes().len() {
            let error = match self.file.0.write(&batch.bytes()[written..]) {
                Ok(0) => io::ErrorKind::WriteZero.into(),
                Ok(length) => {
                    written += length;
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => error,
            };
            self.length += batch.whole(written) as u64;
            self.torn = true;
            // If this fails too, nothing more is appended until it has succeeded.
            let _ = self.mend();
            return Err(error.into());
        }
        self.length += written as u64;
        Ok(())
    }

    fn length(&self) -> u64 {
        self.length
    }
}

/// A regular file on which we hold the advisory lock.
struct Locked(File);

impl Locked {
    fn open(path: &Path, options: &mut fs::OpenOptions) -> Result<Self, ErrorKind> {
        // Merely opening a device or a pipe can block, or disturb it.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Err(ErrorKind::NotAFile);
        }
        let file = options.read(true).append(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ErrorKind::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        // Its writer may have rotated it, and let go of it, between our open and our lock.
        Some(Self(file)).filter(|locked| locked.is_at(path)).ok_or(ErrorKind::InUse)
    }

    fn is_at(&self, path: &Path) -> bool {
        matches!((self.0.metadata(), fs::metadata(path)), (Ok(a), Ok(b)) if is_same_file(&a, &b))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough: a child that is between fork and exec shares the lock.
        let _ = self.0.unlock();
    }
}
