//! The file that every commit is appended to: a line of text, then framed records.
//!
//! A second file, `synced`, says how much of the log has reached the disk. A bad frame beyond that
//! point is a write that a crash cut short, and is dropped. One before it is damage. If that is
//! one flipped bit, it costs the run and the value of that record; any more stops whoever reads it.
//!
//! The records may be followed by zeros. A commit that overwrites those leaves the file's length and
//! blocks as they are, so its sync has less to write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use tenon_graph::lock;

use super::fault::{Fault, Result};
use super::frame::{self, Frame, Frames};
use super::log::QUICK_BYTES;
use super::os::FileId;
use super::record::Record;
use super::{FORMAT_VERSION, files, mend, os};
use crate::notices::report_damage;

const MAGIC: &str = "tenon-store";
/// Where the first record begins: the first line is padded to this length.
pub const START: u64 = 40;
/// No longer than a guest holds a thread before it yields.
const QUICK_SYNC: Duration = Duration::from_millis(1);
/// Zeros pay only where syncs are many, so a process adds some after this many.
const SYNCS_BEFORE_RESERVING: u32 = 8;
const RESERVED_BYTES: u64 = 256 << 10;
/// Larger writes get larger pages in the system's cache, and each sync then goes through a whole one.
static ZEROS: [u8; 16 << 10] = [0; _];

pub struct LogFile {
    /// Random, and new each time the log is rewritten. All that refers to an offset carries it.
    pub id: u64,
    pub file_id: FileId,
    file: File,
    /// Whether its first line still has version 1. Changes only under the log's lock.
    is_outdated: AtomicBool,
    synced_file: File,
    /// Where the last record known to this process ends. Changes only under the log's lock.
    end: AtomicU64,
    /// The file's length, or 0 until what follows the records has been checked once. The same lock.
    length: AtomicU64,
    syncs_since_reserving: AtomicU32,
    /// How much is known to be on the disk. `None` after a failed sync: the system may have dropped
    /// those writes, so a later sync that succeeds would prove nothing.
    synced: Mutex<Option<u64>>,
    was_last_sync_quick: AtomicBool,
}

impl LogFile {
    /// Opens the log, or creates an empty one. The caller holds the log's lock.
    pub fn open(dir: &Path) -> Result<Self> {
        let open = |name| files::if_present(File::options().read(true).write(true).open(dir.join(name)));
        let Some(file) = open(files::LOG)? else {
            if dir.join(files::SYNCED).exists() {
                return Err(Fault::Damaged("its log is missing".into()));
            }
            os::make_private(dir)?;
            files::lay_out(dir)?;
            NewLog::new(dir)?.install(dir)?;
            return Self::open(dir);
        };
        let (version, id) = read_header(&file)?;
        // A copy of the store may have left its empty folders out.
        files::lay_out(dir)?;
        let known = open(files::SYNCED)?.and_then(|file| Some((read_synced(&file, id)?, file)));
        let (synced, synced_file) = match known {
            Some(known) => known,
            None => {
                // With no word on what was synced, nothing may pass for a write that was cut short.
                let length = file.metadata()?.len();
                let end = end_past_flips(&file, START, length)?;
                if !is_blank(&file, end, length)? {
                    return Err(bad_record(end));
                }
                file.sync_data()?;
                publish_synced(dir, id, end)?;
                (end, files::open_or_create(&dir.join(files::SYNCED))?)
            }
        };
        Ok(Self {
            is_outdated: (version < FORMAT_VERSION).into(),
            ..Self::new(id, file, synced_file, synced)?
        })
    }

    fn new(id: u64, file: File, synced_file: File, synced: u64) -> io::Result<Self> {
        Ok(Self {
            id,
            file_id: FileId::of(&file)?,
            file,
            is_outdated: false.into(),
            synced_file,
            end: synced.into(),
            length: 0.into(),
            syncs_since_reserving: 0.into(),
            synced: Mutex::new(Some(synced)),
            was_last_sync_quick: false.into(),
        })
    }

    pub fn end(&self) -> u64 {
        self.end.load(Ordering::Acquire)
    }

    pub fn syncs_quickly(&self) -> bool {
        self.was_last_sync_quick.load(Ordering::Relaxed)
    }

    /// Takes note of what other processes appended, and drops a write that one of them left
    /// unfinished. The caller holds the log's lock.
    pub fn catch_up(&self, length: u64) -> Result<()> {
        if self.catch_up_quickly(length)? {
            return Ok(());
        }
        let trusted = self.end().max(read_synced(&self.synced_file, self.id).unwrap_or(0));
        if length < trusted {
            return Err(Fault::Damaged(format!("its log has {length} bytes, and {trusted} were committed")));
        }
        let end = end_past_flips(&self.file, trusted, length)?;
        // A loss of power may have kept later pages and lost earlier ones, so all the rest counts.
        let length =
            if is_blank(&self.file, end, length)? { length } else { self.file.set_len(end).map(|()| end)? };
        self.end.store(end, Ordering::Release);
        self.length.store(length, Ordering::Relaxed);
        Ok(())
    }

    /// Whether it could catch up with little reading and no repair.
    pub fn catch_up_quickly(&self, length: u64) -> io::Result<bool> {
        if self.length.load(Ordering::Relaxed) == 0 || length < self.end() {
            return Ok(false);
        }
        self.length.store(length, Ordering::Relaxed);
        // A frame is written from its start, so a killed writer leaves nothing behind a blank header.
        let is_last = |end| is_blank(&self.file, end, length.min(end + frame::HEADER_LEN as u64));
        if is_last(self.end())? {
            return Ok(true);
        }
        let end = end_of_frames(&self.file, self.end(), length.min(self.end() + QUICK_BYTES as u64))?;
        self.end.store(end, Ordering::Release);
        is_last(end)
    }

    /// Hands a frame to the operating system. The caller holds the log's lock and has caught up.
    pub fn append(&self, frame: &[u8]) -> io::Result<()> {
        if self.is_outdated.load(Ordering::Relaxed) {
            self.migrate()?;
        }
        let end = self.end();
        // If part of it is written, the next `catch_up` drops that.
        os::write_at(&self.file, frame, end)?;
        let end = end + frame.len() as u64;
        self.end.store(end, Ordering::Release);
        if end > self.length.load(Ordering::Relaxed)
            && self.syncs_since_reserving.load(Ordering::Relaxed) >= SYNCS_BEFORE_RESERVING
        {
            self.syncs_since_reserving.store(0, Ordering::Relaxed);
            let mut offsets = (end..end + RESERVED_BYTES).step_by(ZEROS.len());
            // Commits can do without.
            if let Err(error) = offsets.try_for_each(|offset| os::write_at(&self.file, &ZEROS, offset)) {
                tenon_graph::throttled!(tracing::warn!("cannot reserve space for the store's log: {error}"));
            }
        }
        Ok(())
    }

    /// Version 2 reads the records of version 1 as they are. The new first line keeps out the
    /// releases that would misread what comes next, so it reaches the disk before that does.
    #[cold]
    fn migrate(&self) -> io::Result<()> {
        os::write_at(&self.file, header(self.id).as_bytes(), 0)?;
        self.file.sync_data()?;
        self.is_outdated.store(false, Ordering::Relaxed);
        Ok(())
    }
}

/// The log up to one moment. That part never changes, so reading it takes no lock.
#[derive(Clone)]
pub struct View {
    pub log: Arc<LogFile>,
    pub end: u64,
}

impl View {
    /// Whether the view is known to be on the disk. This never waits.
    pub fn is_synced(&self) -> bool {
        self.log.synced.try_lock().is_ok_and(|synced| synced.is_some_and(|offset| offset >= self.end))
    }

    /// Fails if a sync has, after which none can succeed. This never waits.
    pub fn check_syncs(&self) -> Result<()> {
        if self.log.synced.try_lock().is_ok_and(|synced| synced.is_none()) {
            Err(failed_sync())
        } else {
            Ok(())
        }
    }

    /// Returns once the view is on the disk. Callers that wait together share one sync.
    pub fn sync(&self) -> Result<()> {
        let log = &self.log;
        let mut synced = lock(&log.synced);
        match *synced {
            Some(offset) if offset >= self.end => return Ok(()),
            Some(_) => *synced = None,
            None => return Err(failed_sync()),
        }
        let (end, began) = (log.end(), Instant::now());
        log.file.sync_data()?;
        log.was_last_sync_quick.store(began.elapsed() < QUICK_SYNC, Ordering::Relaxed);
        log.syncs_since_reserving.fetch_add(1, Ordering::Relaxed);
        *synced = Some(end);
        // This may lag behind the truth but never lead it, so it needs no sync and may fail.
        if let Err(error) = os::write_at(&log.synced_file, &frame::encode(&(log.id, end)), 0) {
            tenon_graph::throttled!(tracing::warn!(
                "cannot record how much of the store's log is synced: {error}"
            ));
        }
        Ok(())
    }

    /// Visits the records from an offset on, each with its offset and its frame.
    pub fn scan(&self, from: u64, mut visit: impl FnMut(u64, Frame, Record) -> Result<()>) -> Result<()> {
        let mut frames = Frames::new(&self.log.file, from, self.end, Frames::SCAN);
        while frames.offset() < self.end {
            let offset = frames.offset();
            let (frame, was_mended) = frames.read_or_mend()?.ok_or_else(|| bad_record(offset))?;
            let record = Record::decode(frame, was_mended).ok_or_else(|| bad_record(offset))?;
            record.report_damage();
            visit(offset, frame, record)?;
        }
        Ok(())
    }

    /// The part of the record at an offset that `pick` chooses.
    pub fn read<T>(&self, offset: u64, pick: impl FnOnce(Record) -> Option<Result<T>>) -> Result<T> {
        let mut frames = self.frame_at(offset);
        let record = frames.read_or_mend()?.and_then(|(frame, was_mended)| Record::decode(frame, was_mended));
        record.and_then(pick).ok_or_else(|| bad_record(offset))?
    }

    /// The checksum of the record at an offset, if there is one.
    pub fn checksum_at(&self, offset: u64) -> Result<Option<u32>> {
        Ok(self.frame_at(offset).read_or_mend()?.map(|(frame, _)| frame.checksum()))
    }

    fn frame_at(&self, offset: u64) -> Frames<'_> {
        Frames::new(&self.log.file, offset, self.end, 512)
    }
}

/// A log that is being written to replace the present one.
pub struct NewLog {
    id: u64,
    writer: BufWriter<NamedTempFile>,
}

impl NewLog {
    pub fn new(dir: &Path) -> io::Result<Self> {
        let id = super::random();
        let draft = NamedTempFile::with_prefix_in(files::REWRITE_PREFIX, dir.join(files::TEMPORARY))?;
        let mut writer = BufWriter::with_capacity(Frames::SCAN, draft);
        writer.write_all(header(id).as_bytes())?;
        Ok(Self { id, writer })
    }

    /// Puts what it has so far on the disk, so that installing it is quick, and returns a view of that.
    pub fn sync(&mut self) -> io::Result<View> {
        self.writer.flush()?;
        let file = self.writer.get_ref().as_file();
        file.sync_data()?;
        let end = file.metadata()?.len();
        // The view is synced already, so it never writes to its second file.
        let log = LogFile::new(self.id, file.try_clone()?, File::open(self.writer.get_ref())?, end)?;
        Ok(View { log: log.into(), end })
    }

    pub fn push(&mut self, frame: &[u8]) -> io::Result<()> {
        self.writer.write_all(frame)
    }

    /// Makes this the store's log, in one step. The caller holds the log's lock.
    pub fn install(self, dir: &Path) -> io::Result<()> {
        let draft = self.writer.into_inner()?;
        let end = draft.as_file().metadata()?.len();
        // Written first, so that a full disk fails the whole step.
        let synced = files::draft(dir, &frame::encode(&(self.id, end)))?;
        files::publish(draft, &dir.join(files::LOG))?;
        files::publish(synced, &dir.join(files::SYNCED))
    }
}

fn header(id: u64) -> String {
    format!("{:<1$}\n", format!("{MAGIC} {FORMAT_VERSION} {id:016x}"), START as usize - 1)
}

/// The format version, if it is one that we read, and the log's id.
fn read_header(file: &File) -> Result<(u32, u64)> {
    let mut header = [0; START as usize];
    let length = os::read_at(file, &mut header, 0)?;
    let header = &header[..length];
    match parse_header(header) {
        Err(fault @ Fault::Damaged(_)) => {
            // If the id comes out wrong, that only has the derived files built again.
            let parsed = mend::neighbours(header).find_map(|line| parse_header(&line).ok()).ok_or(fault)?;
            report_damage("The first line of the store's log has a flipped bit, which costs nothing".into());
            Ok(parsed)
        }
        parsed => parsed,
    }
}

fn parse_header(header: &[u8]) -> Result<(u32, u64)> {
    let text = String::from_utf8_lossy(header);
    let mut words = text.split_ascii_whitespace();
    let version = words.next().filter(|word| *word == MAGIC).and_then(|_| words.next()?.parse().ok());
    match (version, words.next().and_then(|id| u64::from_str_radix(id, 16).ok())) {
        (Some(version), _) if version > FORMAT_VERSION => Err(Fault::Format(version)),
        (Some(version @ 1..), Some(id)) if header.len() == START as usize => Ok((version, id)),
        _ => Err(Fault::Damaged("the first line of its log is not Tenon's".into())),
    }
}

fn read_synced(file: &File, id: u64) -> Option<u64> {
    let mut bytes = [0; 32];
    os::read_at(file, &mut bytes, 0).ok()?;
    let (log_id, offset): (u64, u64) = Frame::first(&bytes)?.decode()?;
    (log_id == id).then_some(offset)
}

fn publish_synced(dir: &Path, id: u64, offset: u64) -> io::Result<()> {
    files::publish(files::draft(dir, &frame::encode(&(id, offset)))?, &dir.join(files::SYNCED))
}

fn end_of_frames(file: &File, from: u64, length: u64) -> io::Result<u64> {
    let mut frames = Frames::new(file, from, length, 4 << 10);
    while frames.read()?.is_some() {}
    Ok(frames.offset())
}

/// A frame with one flipped bit was written whole. A long one at the end is in doubt, since a write
/// that was cut short passes for one bit more often the longer it is.
fn end_past_flips(file: &File, from: u64, length: u64) -> io::Result<u64> {
    let (mut frames, mut end) = (Frames::new(file, from, length, 4 << 10), from);
    while let Some((frame, was_mended)) = frames.read_or_mend()? {
        if !was_mended || frame.bytes.len() <= QUICK_BYTES {
            end = frames.offset();
        }
    }
    Ok(end)
}

fn is_blank(file: &File, from: u64, to: u64) -> io::Result<bool> {
    let mut buffer = vec![0; ZEROS.len().min((to - from) as usize)];
    for offset in (from..to).step_by(ZEROS.len()) {
        let part = &mut buffer[..ZEROS.len().min((to - offset) as usize)];
        os::read_exact_at(file, part, offset)?;
        if *part != ZEROS[..part.len()] {
            return Ok(false);
        }
    }
    Ok(true)
}

fn bad_record(offset: u64) -> Fault {
    Fault::Damaged(format!("the record at byte {offset} of its log fails its check"))
}

fn failed_sync() -> Fault {
    io::Error::other("an earlier write did not reach the disk, so this process must be restarted").into()
}
