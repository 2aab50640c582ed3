//! The file that every commit is appended to: a line of text, then framed records.
//!
//! A second file, `synced`, says how much of the log has reached the disk. A bad frame beyond that point is a
//! torn write, and is dropped. A bad frame before it is damage: one flipped bit loses that record's run and
//! value, and wider damage fails the read.
//!
//! The records may be followed by preallocated zeros. A commit that overwrites them changes neither the
//! file's length nor its blocks, so its sync has less to write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use tenon_base::lock;

use super::error::{LocalError, Result};
use super::frame::{self, DiskFrame, Frames};
use super::log::QUICK_BYTES;
use super::os::FileId;
use super::record::LogRecord;
use super::{FORMAT_VERSION, files, os, repair};
use crate::notices::report_damage;

const MAGIC: &str = "tenon-store";
/// Where the first record begins: the first line is padded to this length.
pub const START: u64 = 40;
/// A sync this fast may run on an async thread, since a guest holds a thread as long before it yields.
const QUICK_SYNC: Duration = Duration::from_millis(1);
/// Preallocating helps only when syncs are frequent, so a process starts after this many syncs.
const SYNCS_BEFORE_RESERVING: u32 = 8;
const RESERVED_BYTES: u64 = 256 << 10;
/// Zeros are written in small pieces. Larger writes get larger cache pages, which slow down each sync.
static ZEROS: [u8; 16 << 10] = [0; _];

pub struct LogFile {
    /// A random id that changes when the log is rewritten. Everything that stores an offset stores it too.
    pub id: u64,
    pub file_id: FileId,
    file: File,
    /// Whether the first line still has version 1. This changes only under the log's lock.
    is_outdated: AtomicBool,
    synced_file: File,
    /// Where the last record known to this process ends. This changes only under the log's lock.
    end: AtomicU64,
    /// The file's length, or 0 until its tail has been checked. This changes only under the log's lock.
    length: AtomicU64,
    syncs_since_reserving: AtomicU32,
    /// How much is known to be on the disk, or `None` after a failed sync. The system may then have dropped
    /// writes, so a later successful sync would prove nothing.
    synced: Mutex<Option<u64>>,
    was_last_sync_quick: AtomicBool,
}

impl LogFile {
    /// Opens the log, or creates an empty one. The caller holds the log's lock.
    pub fn open(dir: &Path) -> Result<Self> {
        let open = |name| files::if_present(File::options().read(true).write(true).open(dir.join(name)));
        let Some(file) = open(files::LOG)? else {
            if dir.join(files::SYNCED).exists() {
                return Err(LocalError::Damaged("its log is missing".into()));
            }
            os::make_private(dir)?;
            files::create_layout(dir)?;
            NewLog::new(dir)?.install(dir)?;
            return Self::open(dir);
        };
        let (version, id) = read_header(&file)?;
        // A copy of the store may have left its empty folders out.
        files::create_layout(dir)?;
        let known = open(files::SYNCED)?.and_then(|file| Some((read_synced(&file, id)?, file)));
        let (synced, synced_file) = match known {
            Some(known) => known,
            None => {
                // Without the `synced` file, a bad frame cannot be assumed to be a torn write.
                let length = file.metadata()?.len();
                let end = end_past_flips(&file, START, length)?;
                if !is_blank(&file, end, length)? {
                    return Err(bad_record(end));
                }
                file.sync_data()?;
                let synced = files::write_temp(dir, &frame::encode(&(id, end)))?;
                files::publish(synced, &dir.join(files::SYNCED))?;
                (end, files::open_or_create(&dir.join(files::SYNCED))?)
            }
        };
        let is_outdated = (version < FORMAT_VERSION).into();
        Ok(Self { is_outdated, ..Self::new(id, file, synced_file, synced)? })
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

    /// Finds the records that other processes appended, and drops a torn write at the end. The caller holds
    /// the log's lock.
    pub fn catch_up(&self, length: u64) -> Result<()> {
        if self.catch_up_quickly(length)? {
            return Ok(());
        }
        let trusted = self.end().max(read_synced(&self.synced_file, self.id).unwrap_or(0));
        if length < trusted {
            let damage = format!("its log has {length} bytes, and {trusted} were committed");
            return Err(LocalError::Damaged(damage));
        }
        let end = end_past_flips(&self.file, trusted, length)?;
        // A power failure may keep later pages and lose earlier pages, so the whole tail is checked.
        let length =
            if is_blank(&self.file, end, length)? { length } else { self.file.set_len(end).map(|()| end)? };
        self.end.store(end, Ordering::Release);
        self.length.store(length, Ordering::Relaxed);
        Ok(())
    }

    /// Catches up if that takes little reading and no repair, and returns whether it did.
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
        // If the write is partial, the next `catch_up` drops it.
        self.file.write_all_at(frame, end)?;
        let end = end + frame.len() as u64;
        self.end.store(end, Ordering::Release);
        if end > self.length.load(Ordering::Relaxed)
            && self.syncs_since_reserving.load(Ordering::Relaxed) >= SYNCS_BEFORE_RESERVING
        {
            self.syncs_since_reserving.store(0, Ordering::Relaxed);
            let mut offsets = (end..end + RESERVED_BYTES).step_by(ZEROS.len());
            // Commits still work without preallocation, so a failure is only logged.
            if let Err(error) = offsets.try_for_each(|offset| self.file.write_all_at(&ZEROS, offset)) {
                tenon_base::throttled!(tracing::warn!("cannot reserve space for the store's log: {error}"));
            }
        }
        Ok(())
    }

    /// Version 2 reads the records of version 1 unchanged. The new first line locks out older releases, which
    /// would misread new records, so it is synced before any new record is written.
    #[cold]
    fn migrate(&self) -> io::Result<()> {
        self.file.write_all_at(header(self.id).as_bytes(), 0)?;
        self.file.sync_data()?;
        self.is_outdated.store(false, Ordering::Relaxed);
        Ok(())
    }
}

/// A snapshot of the log. That part of the file never changes, so reading it takes no lock.
#[derive(Clone)]
pub struct LogView {
    pub log: Arc<LogFile>,
    pub end: u64,
}

impl LogView {
    /// Whether the view is known to be on the disk. This never waits.
    pub fn is_synced(&self) -> bool {
        self.log.synced.try_lock().is_ok_and(|synced| synced.is_some_and(|offset| offset >= self.end))
    }

    /// Fails if an earlier sync failed, after which no sync can succeed. This never waits.
    pub fn check_syncs(&self) -> Result<()> {
        let has_failed = self.log.synced.try_lock().is_ok_and(|synced| synced.is_none());
        if has_failed { Err(failed_sync()) } else { Ok(()) }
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
        // The `synced` file may lag behind the log, so this write needs no sync and may fail.
        if let Err(error) = log.synced_file.write_all_at(&frame::encode(&(log.id, end)), 0) {
            tenon_base::throttled!(tracing::warn!(
                "cannot record how much of the store's log is synced: {error}"
            ));
        }
        Ok(())
    }

    /// Visits the records from an offset on, each with its offset and its frame.
    pub fn scan(
        &self,
        from: u64,
        mut visit: impl FnMut(u64, DiskFrame, LogRecord) -> Result<()>,
    ) -> Result<()> {
        let mut frames = Frames::new(&self.log.file, from, self.end, Frames::SCAN);
        while frames.offset() < self.end {
            let offset = frames.offset();
            let (frame, repaired) = frames.read_or_repair()?.ok_or_else(|| bad_record(offset))?;
            let record = LogRecord::decode(frame, repaired).ok_or_else(|| bad_record(offset))?;
            record.report_damage();
            visit(offset, frame, record)?;
        }
        Ok(())
    }

    /// The part of the record at an offset that `pick` chooses.
    pub fn read<T>(&self, offset: u64, pick: impl FnOnce(LogRecord) -> Option<Result<T>>) -> Result<T> {
        let mut frames = self.frame_at(offset);
        let record =
            frames.read_or_repair()?.and_then(|(frame, repaired)| LogRecord::decode(frame, repaired));
        record.and_then(pick).ok_or_else(|| bad_record(offset))?
    }

    /// The checksum of the record at an offset, if there is one.
    pub fn checksum_at(&self, offset: u64) -> Result<Option<u32>> {
        Ok(self.frame_at(offset).read_or_repair()?.map(|(frame, _)| frame.checksum()))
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
        let temp = NamedTempFile::with_prefix_in(files::REWRITE_PREFIX, dir.join(files::TEMPORARY))?;
        let mut writer = BufWriter::with_capacity(Frames::SCAN, temp);
        writer.write_all(header(id).as_bytes())?;
        Ok(Self { id, writer })
    }

    /// Syncs what has been written so far, so that installing is quick, and returns a view of that part.
    pub fn sync(&mut self) -> io::Result<LogView> {
        self.writer.flush()?;
        let file = self.writer.get_ref().as_file();
        file.sync_data()?;
        let end = file.metadata()?.len();
        // The view is already synced, so it never writes to the stand-in for its `synced` file.
        let log = LogFile::new(self.id, file.try_clone()?, File::open(self.writer.get_ref())?, end)?;
        Ok(LogView { log: log.into(), end })
    }

    pub fn push(&mut self, frame: &[u8]) -> io::Result<()> {
        self.writer.write_all(frame)
    }

    /// Makes this the store's log, in one step. The caller holds the log's lock.
    pub fn install(self, dir: &Path) -> io::Result<()> {
        let temp = self.writer.into_inner()?;
        let end = temp.as_file().metadata()?.len();
        // The `synced` file is written first, so that a full disk fails the whole step.
        let synced = files::write_temp(dir, &frame::encode(&(self.id, end)))?;
        files::publish(temp, &dir.join(files::LOG))?;
        files::publish(synced, &dir.join(files::SYNCED))
    }
}

fn header(id: u64) -> String {
    format!("{:<1$}\n", format!("{MAGIC} {FORMAT_VERSION} {id:016x}"), START as usize - 1)
}

/// Returns the format version and the log's id. Fails for a version that this release cannot read.
fn read_header(file: &File) -> Result<(u32, u64)> {
    let mut header = [0; START as usize];
    let length = file.read_at(&mut header, 0)?;
    let header = &header[..length];
    match parse_header(header) {
        Err(fault @ LocalError::Damaged(_)) => {
            // A wrongly repaired id only causes the derived files to be rebuilt.
            let parsed =
                repair::one_bit_variants(header).find_map(|line| parse_header(&line).ok()).ok_or(fault)?;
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
        (Some(version), _) if version > FORMAT_VERSION => Err(LocalError::Format(version)),
        (Some(version @ 1..), Some(id)) if header.len() == START as usize => Ok((version, id)),
        _ => Err(LocalError::Damaged("the first line of its log is not Tenon's".into())),
    }
}

fn read_synced(file: &File, id: u64) -> Option<u64> {
    let mut bytes = [0; 32];
    file.read_at(&mut bytes, 0).ok()?;
    let (log_id, offset): (u64, u64) = DiskFrame::first(&bytes)?.decode()?;
    (log_id == id).then_some(offset)
}

fn end_of_frames(file: &File, from: u64, length: u64) -> io::Result<u64> {
    let mut frames = Frames::new(file, from, length, 4 << 10);
    while frames.read()?.is_some() {}
    Ok(frames.offset())
}

/// Finds the end of the records, counting a frame with one flipped bit as whole. A long repaired frame at the
/// end does not count, since a long torn write can pass for one flipped bit.
fn end_past_flips(file: &File, from: u64, length: u64) -> io::Result<u64> {
    let (mut frames, mut end) = (Frames::new(file, from, length, 4 << 10), from);
    while let Some((frame, repaired)) = frames.read_or_repair()? {
        if !repaired || frame.bytes.len() <= QUICK_BYTES {
            end = frames.offset();
        }
    }
    Ok(end)
}

fn is_blank(file: &File, from: u64, to: u64) -> io::Result<bool> {
    let mut buffer = vec![0; ZEROS.len().min((to - from) as usize)];
    for offset in (from..to).step_by(ZEROS.len()) {
        let part = &mut buffer[..ZEROS.len().min((to - offset) as usize)];
        file.read_exact_at(part, offset)?;
        if *part != ZEROS[..part.len()] {
            return Ok(false);
        }
    }
    Ok(true)
}

fn bad_record(offset: u64) -> LocalError {
    LocalError::Damaged(format!("the record at byte {offset} of its log fails its check"))
}

fn failed_sync() -> LocalError {
    io::Error::other("an earlier write did not reach the disk, so this process must be restarted").into()
}
