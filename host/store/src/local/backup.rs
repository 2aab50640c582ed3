//! A backup is a line of text, then frames: the log's records, the blobs, and a seal over them all.
//!
//! Version 1 differs only in having no records that are marked as damaged.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::blobs::BlobName;
use super::claims::Claimed;
use super::fault::{Fault, Result, remedy};
use super::folder::Folder;
use super::frame::{self, Bytes, Frame, Frames};
use super::log_file::{NewLog, START};
use super::owners::Owners;
use super::record::Record;
use super::restored::ResumableRuns;
use super::survey::Survey;
use super::{FORMAT_VERSION, files, mend, os};
use crate::StoreError;
use crate::notices::report_damage;

const MAGIC: &str = "tenon-backup ";
/// With one digit for the version.
const FIRST_LINE_LEN: usize = MAGIC.len() + 2;

#[derive(Serialize, Deserialize)]
enum Item<'a> {
    /// A frame of the log.
    Record(#[serde(borrow)] Bytes<'a>),
    Blob {
        name: &'a str,
        bytes: Bytes<'a>,
    },
    /// A checksum of the checksums so far, which shows that no frame is missing or out of place.
    Seal(u32),
}

pub fn backup(folder: &Folder, path: &Path) -> Result<()> {
    let failed = |error: io::Error| {
        Fault::refused(format!("cannot write the backup {}: {error}; {}", path.display(), remedy(&error)))
    };
    let path = std::path::absolute(path).map_err(failed)?;
    let parent = path.parent().unwrap_or(&path).canonicalize().map_err(failed)?;
    if folder.dir.canonicalize().is_ok_and(|dir| parent.starts_with(dir)) {
        return Err(Fault::refused(format!("{} is inside the store; choose another place", path.display())));
    }
    let mut writer = BufWriter::with_capacity(Frames::SCAN, NamedTempFile::new_in(parent).map_err(failed)?);
    writeln!(writer, "{MAGIC}{FORMAT_VERSION}").map_err(failed)?;
    let mut seal = crc32fast::Hasher::new();
    if folder.is_present()? {
        each_item(folder, |item| {
            let frame = frame::encode(&item);
            seal.update(&Frame { bytes: &frame }.checksum().to_le_bytes());
            writer.write_all(&frame).map_err(failed)
        })?;
    }
    writer.write_all(&frame::encode(&Item::Seal(seal.finalize()))).map_err(failed)?;
    let draft = writer.into_inner().map_err(|error| failed(error.into_error()))?;
    files::publish(draft, &path).map_err(failed)
}

/// Visits the store as of one moment. Others go on committing; only pruning, which removes blobs, waits.
fn each_item(folder: &Folder, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    let survey = Survey::take(folder.log.view()?, None)?;
    let blobs = BlobName::all(&folder.dir)?;
    let mut owners = Owners::new(&folder.dir, blobs.clone());
    survey.each_record(|record| {
        owners.keep(&record);
        visit(Item::Record(Bytes(&record.encode())))
    })?;
    let unowned = owners.unowned()?;
    for name in blobs.iter().filter(|name| !unowned.contains(name)) {
        match name.read(&folder.dir) {
            Ok(Some(bytes)) => visit(Item::Blob { name: name.as_str(), bytes: Bytes(&bytes) })?,
            Ok(None) => {}
            Err(Fault::Refused(StoreError::Damaged(damage))) => {
                report_damage(format!("The backup leaves a file out, since {damage}"));
            }
            Err(fault) => return Err(fault),
        }
    }
    Ok(())
}

pub fn restore(folder: &Arc<Folder>, path: &Path) -> Result<()> {
    let backup = Backup::open(path)?;
    backup.read(|_| Ok(()), |_, _| Ok(()))?;
    let dir = &folder.dir;
    // Creates the store, or checks its version.
    folder.log.view()?;
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    folder.with_turn(|turn| {
        let _sled_alive = turn.locked.heartbeat()?;
        let log = folder.log.lock()?;
        let _log_alive = log.locked.heartbeat()?;
        if log.view().end > START || !Claimed::read(dir, &log)?.is_empty() {
            return Err(Fault::refused(format!(
                "the store at {} already has runs or data; move it aside before restoring",
                dir.display()
            )));
        }
        let (mut new_log, mut resumable) = (NewLog::new(dir)?, ResumableRuns::default());
        let push = |record: Record| {
            resumable.note(&record);
            Ok(new_log.push(&record.encode())?)
        };
        backup.read(push, |name, bytes| name.write(dir, bytes))?;
        resumable.marks().try_for_each(|mark| new_log.push(&mark.encode()))?;
        new_log.install(dir)?;
        turn.discard()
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
        let unreadable = |error| unreadable(path, &error);
        let file = File::open(path).map_err(unreadable)?;
        let end = file.metadata().map_err(unreadable)?.len();
        let mut line = vec![0; FIRST_LINE_LEN];
        os::read_at(&file, &mut line, 0).map_err(unreadable)?;
        let version = version_in(&line).or_else(|| {
            let mut versions = mend::neighbours(&line).filter_map(|line| version_in(&line));
            versions.find(|version| *version <= FORMAT_VERSION).inspect(|_| report_flip(path, 0))
        });
        match version {
            Some(version) if version > FORMAT_VERSION => Err(Fault::refused(format!(
                "the backup {} has format version {version}, and this Tenon reads version {FORMAT_VERSION}; \
                 use a newer Tenon",
                path.display()
            ))),
            Some(_) => Ok(Self { path, file, end }),
            None => Err(Fault::refused(format!(
                "{} is not a Tenon backup; name a file that a backup wrote",
                path.display()
            ))),
        }
    }

    /// Checks and visits each record and blob. Succeeds only if the seal holds and ends the file.
    fn read(
        &self,
        mut on_record: impl FnMut(Record) -> Result<()>,
        mut on_blob: impl FnMut(BlobName, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut frames = Frames::new(&self.file, FIRST_LINE_LEN as u64, self.end, Frames::SCAN);
        let mut seal = crc32fast::Hasher::new();
        loop {
            let offset = frames.offset();
            let damaged = || {
                let path = self.path.display();
                Fault::refused(format!(
                    "the backup {path} is damaged or cut short at byte {offset}; use another copy"
                ))
            };
            let read = frames.read_or_mend().map_err(|error| unreadable(self.path, &error))?;
            let (frame, was_mended) = read.ok_or_else(damaged)?;
            if was_mended {
                report_flip(self.path, offset);
            }
            match frame.decode().ok_or_else(damaged)? {
                Item::Record(Bytes(bytes)) => {
                    let record = Frame::first(bytes).and_then(|frame| Record::decode(frame, was_mended));
                    on_record(record.inspect(Record::report_damage).ok_or_else(damaged)?)?;
                }
                Item::Blob { name, bytes: Bytes(bytes) } => {
                    on_blob(
                        BlobName::parse(name).filter(|name| name.matches(bytes)).ok_or_else(damaged)?,
                        bytes,
                    )?;
                }
                Item::Seal(expected) => {
                    let is_whole = expected == seal.finalize() && frames.offset() == self.end;
                    return if is_whole { Ok(()) } else { Err(damaged()) };
                }
            }
            seal.update(&frame.checksum().to_le_bytes());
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

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    Fault::refused(format!("cannot read the backup {}: {error}; {}", path.display(), remedy(error)))
}
