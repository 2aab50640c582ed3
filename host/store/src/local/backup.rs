//! A backup is a line of text and then frames: the log's records, the blobs, and an overall checksum.
//!
//! Version 1 is the same, except that no record is marked as damaged.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tenon_base::StoreError;

use super::blob_gc::BlobCollector;
use super::blobs::BlobName;
use super::claims::ClaimedRuns;
use super::error::{LocalError, Result, remedy};
use super::folder::StoreDir;
use super::frame::{self, Bytes, DiskFrame, Frames};
use super::log_file::{NewLog, START};
use super::record::LogRecord;
use super::restored::ResumableRuns;
use super::scan::LogScan;
use super::{FORMAT_VERSION, files, repair};
use crate::notices::report_damage;

const MAGIC: &str = "tenon-backup ";
/// The first line has one digit for the version, and a newline.
const FIRST_LINE_LEN: usize = MAGIC.len() + 2;

#[derive(Serialize, Deserialize)]
enum BackupItem<'a> {
    /// A frame of the log.
    Record(#[serde(borrow)] Bytes<'a>),
    Blob {
        name: &'a str,
        bytes: Bytes<'a>,
    },
    /// A checksum of all earlier checksums, which shows that no frame is missing or out of place.
    Checksum(u32),
}

pub fn backup(folder: &StoreDir, path: &Path) -> Result<()> {
    let failed = |error| io_error("write", path, &error);
    let path = std::path::absolute(path).map_err(failed)?;
    let parent = path.parent().unwrap_or(&path).canonicalize().map_err(failed)?;
    if folder.dir.canonicalize().is_ok_and(|dir| parent.starts_with(dir)) {
        let message = format!("{} is inside the store; choose another place", path.display());
        return Err(LocalError::unavailable(message));
    }
    let mut writer = BufWriter::with_capacity(Frames::SCAN, NamedTempFile::new_in(parent).map_err(failed)?);
    writeln!(writer, "{MAGIC}{FORMAT_VERSION}").map_err(failed)?;
    let mut checksum = crc32fast::Hasher::new();
    if folder.is_present()? {
        each_item(folder, |item| {
            let frame = frame::encode(&item);
            checksum.update(&DiskFrame { bytes: &frame }.checksum().to_le_bytes());
            writer.write_all(&frame).map_err(failed)
        })?;
    }
    writer.write_all(&frame::encode(&BackupItem::Checksum(checksum.finalize()))).map_err(failed)?;
    let temp = writer.into_inner().map_err(|error| failed(error.into_error()))?;
    files::publish(temp, &path).map_err(failed)
}

/// Visits a snapshot of the store. Commits continue meanwhile, but pruning waits, as it removes blobs.
fn each_item(folder: &StoreDir, mut visit: impl FnMut(BackupItem) -> Result<()>) -> Result<()> {
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    let scan = LogScan::take(folder.log.view()?, &[])?;
    let blobs = BlobName::all(&folder.dir)?;
    let mut collector = BlobCollector::new(&folder.dir, blobs.clone());
    scan.each_record(|_, record| {
        collector.keep(&record);
        visit(BackupItem::Record(Bytes(&record.encode())))
    })?;
    let unowned = collector.unowned()?;
    for name in blobs.iter().filter(|name| !unowned.contains(name)) {
        match name.read(&folder.dir) {
            Ok(Some(bytes)) => visit(BackupItem::Blob { name: name.as_str(), bytes: Bytes(&bytes) })?,
            Ok(None) => {}
            Err(LocalError::Public(StoreError::Damaged(damage))) => {
                report_damage(format!("The backup leaves a file out, since {damage}"));
            }
            Err(fault) => return Err(fault),
        }
    }
    Ok(())
}

pub fn restore(folder: &Arc<StoreDir>, path: &Path) -> Result<()> {
    let backup = Backup::open(path)?;
    backup.read(|_| Ok(()), |_, _| Ok(()))?;
    let dir = &folder.dir;
    // Taking a view creates the store, or checks its version.
    folder.log.view()?;
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    folder.with_sled(|session| {
        let _sled_alive = session.locked.heartbeat()?;
        let log = folder.log.lock()?;
        let _log_alive = log.locked.heartbeat()?;
        if log.view().end > START || !ClaimedRuns::read(dir, &log)?.is_empty() {
            return Err(LocalError::unavailable(format!(
                "the store at {} already has runs or data; move it aside before restoring",
                dir.display()
            )));
        }
        let (mut new_log, mut resumable) = (NewLog::new(dir)?, ResumableRuns::default());
        let push = |record: LogRecord| {
            resumable.note(&record);
            Ok(new_log.push(&record.encode())?)
        };
        backup.read(push, |name, bytes| name.write(dir, bytes))?;
        resumable.marks().try_for_each(|mark| new_log.push(&mark.encode()))?;
        new_log.install(dir)?;
        session.discard()
    })?;
    folder.rebuild()
}

struct Backup<'a> {
    path: &'a Path,
    file: File,
    end: u64,
}

impl<'a> Backup<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let unreadable = |error| io_error("read", path, &error);
        let file = File::open(path).map_err(unreadable)?;
        let end = file.metadata().map_err(unreadable)?.len();
        let mut line = vec![0; FIRST_LINE_LEN];
        file.read_at(&mut line, 0).map_err(unreadable)?;
        let version = version_in(&line).or_else(|| {
            let mut versions = repair::one_bit_variants(&line).filter_map(|line| version_in(&line));
            versions.find(|version| *version <= FORMAT_VERSION).inspect(|_| report_flip(path, 0))
        });
        match version {
            Some(version) if version > FORMAT_VERSION => Err(LocalError::unavailable(format!(
                "the backup {} has format version {version}, and this Tenon reads version {FORMAT_VERSION}; \
                 use a newer Tenon",
                path.display()
            ))),
            Some(_) => Ok(Self { path, file, end }),
            None => Err(LocalError::unavailable(format!(
                "{} is not a Tenon backup; name a file that a backup wrote",
                path.display()
            ))),
        }
    }

    /// Checks and visits each record and blob. Fails unless the file ends with a matching overall checksum.
    fn read(
        &self,
        mut on_record: impl FnMut(LogRecord) -> Result<()>,
        mut on_blob: impl FnMut(BlobName, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut frames = Frames::new(&self.file, FIRST_LINE_LEN as u64, self.end, Frames::SCAN);
        let mut checksum = crc32fast::Hasher::new();
        loop {
            let offset = frames.offset();
            let damaged = || {
                let path = self.path.display();
                LocalError::unavailable(format!(
                    "the backup {path} is damaged or cut short at byte {offset}; use another copy"
                ))
            };
            let read = frames.read_or_repair().map_err(|error| io_error("read", self.path, &error))?;
            let (frame, was_repaired) = read.ok_or_else(damaged)?;
            if was_repaired {
                report_flip(self.path, offset);
            }
            match frame.decode().ok_or_else(damaged)? {
                BackupItem::Record(Bytes(bytes)) => {
                    let record =
                        DiskFrame::first(bytes).and_then(|frame| LogRecord::decode(frame, was_repaired));
                    on_record(record.inspect(LogRecord::report_damage).ok_or_else(damaged)?)?;
                }
                BackupItem::Blob { name, bytes: Bytes(bytes) } => {
                    let name = BlobName::parse(name).filter(|name| name.matches(bytes));
                    on_blob(name.ok_or_else(damaged)?, bytes)?;
                }
                BackupItem::Checksum(expected) => {
                    let is_whole = expected == checksum.finalize() && frames.offset() == self.end;
                    return if is_whole { Ok(()) } else { Err(damaged()) };
                }
            }
            checksum.update(&frame.checksum().to_le_bytes());
        }
    }
}

fn version_in(line: &[u8]) -> Option<u32> {
    match line.strip_prefix(MAGIC.as_bytes())? {
        [digit @ b'1'..=b'9', b'\n'] => Some(u32::from(digit - b'0')),
        _ => None,
    }
}

fn report_flip(path: &Path, offset: u64) {
    report_damage(format!("The backup {} has a flipped bit after byte {offset}", path.display()));
}

fn io_error(verb: &str, path: &Path, error: &io::Error) -> LocalError {
    let (path, remedy) = (path.display(), remedy(error));
    LocalError::unavailable(format!("cannot {verb} the backup {path}: {error}; {remedy}"))
}
