//! Journals in memory.

use unwedge_core::journal::{
    Converter, End, Entry, JournalError, Mode, Options, Reader, Record, Recorder, Replay,
};
use unwedge_core::{Checkpoint, Supervisor};

/// A supervisor, its recorder, and the files that it has written, oldest first.
pub struct Tape {
    pub core: Supervisor,
    pub recorder: Recorder,
    pub files: Vec<Vec<u8>>,
}

impl Tape {
    pub fn new(options: Options) -> Self {
        Self::after(&[], options).unwrap()
    }

    /// A new run, that appends to `file`.
    pub fn after(file: &[u8], options: Options) -> Result<Self, JournalError> {
        let (_, end) = read(file, Mode::Delta)?;
        let files = vec![file[..end.length() as usize].to_vec()];
        Ok(Self { core: Supervisor::new(), recorder: Recorder::new(options, &end)?, files })
    }

    /// Writes everything out, and returns the newest file.
    pub fn bytes(&mut self) -> &[u8] {
        self.recorder.flush();
        while let Some(batch) = self.recorder.poll_batch() {
            if batch.rotates() {
                self.files.push(Vec::new());
            }
            self.files.last_mut().unwrap().extend_from_slice(batch.bytes());
        }
        self.files.last().unwrap()
    }

    pub fn close(mut self) -> Vec<u8> {
        self.recorder.close(&self.core);
        self.bytes().to_vec()
    }
}

pub struct Played {
    pub entries: Vec<Entry>,
    pub replay: Replay,
    pub end: End,
}

pub fn read(journal: &[u8], mode: Mode) -> Result<(Vec<Record>, End), JournalError> {
    let (mut reader, mut records) = (Reader::new(mode), Vec::new());
    reader.receive(journal);
    while let Some(record) = reader.poll_record()? {
        records.push(record);
    }
    Ok((records, reader.finish()?))
}

pub fn play(journal: &[u8], mode: Mode) -> Result<Played, JournalError> {
    let ((records, end), mut replay) = (read(journal, mode)?, Replay::new());
    let entries = records.iter().flat_map(|record| replay.handle(record)).collect();
    Ok(Played { entries, replay, end })
}

pub fn restore(journal: &[u8], mode: Mode) -> Result<Checkpoint, JournalError> {
    play(journal, mode).and_then(|Played { replay, end, .. }| replay.checkpoint(&end))
}

pub fn convert(journal: &[u8], to: Mode) -> Result<Vec<u8>, JournalError> {
    let (mut converter, mut out) = (Converter::new(to), Vec::new());
    read(journal, Mode::Delta)?
        .0
        .iter()
        .try_for_each(|record| converter.handle(record, &mut out))?;
    converter.finish(&mut out).map(|()| out)
}
