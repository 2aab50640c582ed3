//! Claims on runs. They are kept in files, so that a claim depends on no process but its holder.
//!
//! One file has a slot for each claim, which names the holder. Each holder locks a file of its own, which the
//! system unlocks when the process dies. Slots are read and taken under the log's lock. Releasing a slot
//! clears a single byte, and needs no lock.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tenon_base::{StoreError, lock};

use super::error::Result;
use super::frame::{self, Bytes, DiskFrame};
use super::lock::acquired;
use super::log::LockedLog;
use super::os::FileId;
use super::{files, random, run_digest};
use crate::Fence;

const SLOT_BYTES: usize = 40;
/// The "taken" flag is the slot's last byte, so a partial write leaves the slot free.
const TAKEN_AT: usize = SLOT_BYTES - 1;
/// Each claim reads the whole file, so it is shortened once this many slots at its end are free.
const MAX_FREE_AT_END: usize = 256;

/// A hash of a tenant and a run id.
pub type RunKey = [u8; 19];

/// A slot that is taken.
struct ClaimSlot {
    run: RunKey,
    holder: u64,
    fence: Fence,
    pid: u32,
}

impl ClaimSlot {
    fn encode(&self) -> Vec<u8> {
        let Self { run, holder, fence, pid } = self;
        [&run[..], &holder.to_le_bytes(), &fence.0.to_le_bytes(), &pid.to_le_bytes(), &[1]].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (run, rest) = bytes.split_first_chunk()?;
        let (holder, rest) = rest.split_first_chunk()?;
        let (fence, rest) = rest.split_first_chunk()?;
        let (pid, taken) = rest.split_first_chunk()?;
        let (holder, fence) = (u64::from_le_bytes(*holder), Fence(u64::from_le_bytes(*fence)));
        (taken == [1]).then(|| Self { run: *run, holder, fence, pid: u32::from_le_bytes(*pid) })
    }
}

/// A locked file that proves that this process is alive.
pub struct ProcessLock {
    dir: PathBuf,
    token: u64,
    _locked: File,
    slots: File,
    slots_id: FileId,
}

impl ProcessLock {
    pub fn new(dir: &Path, _lock: &LockedLog) -> io::Result<Self> {
        let slots = files::open_or_create(&dir.join(files::CLAIMED))?;
        let token = random();
        let file = File::create_new(holder_path(dir, token))?;
        file.lock()?;
        Ok(Self { dir: dir.to_owned(), token, _locked: file, slots_id: FileId::of(&slots)?, slots })
    }

    /// Returns false once the store has been deleted or moved.
    pub fn is_in_place(&self) -> bool {
        holder_path(&self.dir, self.token).exists() && self.length_of_slots().is_ok_and(|it| it.is_some())
    }

    fn length_of_slots(&self) -> io::Result<Option<u64>> {
        self.slots_id.length_at(&self.dir.join(files::CLAIMED))
    }
}

impl Drop for ProcessLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(holder_path(&self.dir, self.token));
    }
}

/// A claim of this process, which is released when the value is dropped.
pub struct HeldClaim {
    pub fence: Fence,
    pub run: String,
    /// The number of the next batch. It changes only under the log's lock.
    pub next_seq: AtomicU64,
    /// Whether the id is that of a pruned run.
    pub is_remembered: bool,
    /// The log in use when the claim was taken.
    pub log_id: u64,
    slot_offset: u64,
    /// How many bytes of the claim's signal file have been read.
    delivered: Mutex<usize>,
    holder: Arc<ProcessLock>,
}

impl HeldClaim {
    pub fn take(lock: &LockedLog, holder: Arc<ProcessLock>, tenant: &str, run: &str) -> Result<Self> {
        let mut bytes = vec![0; holder.length_of_slots()?.unwrap_or(0) as usize];
        holder.slots.read_exact_at(&mut bytes, 0)?;
        let (key, slots) = (run_key(tenant, run), || bytes.chunks_exact(SLOT_BYTES));
        let index = match find(&bytes, &key) {
            Some((_, slot)) if is_locked(&holder_path(&holder.dir, slot.holder))? => {
                let holder = format!("process {}", slot.pid);
                return Err(StoreError::Busy { run: run.into(), holder }.into());
            }
            Some((abandoned, _)) => abandoned,
            None => slots().position(|slot| slot[TAKEN_AT] != 1).unwrap_or(slots().len()),
        };
        let in_use = 1 + slots().rposition(|slot| slot[TAKEN_AT] == 1).unwrap_or(0).max(index);
        if slots().len() > in_use + MAX_FREE_AT_END {
            holder.slots.set_len((in_use * SLOT_BYTES) as u64)?;
        }
        let (fence, slot_offset) = (Fence(random()), (index * SLOT_BYTES) as u64);
        let slot = ClaimSlot { run: key, holder: holder.token, fence, pid: std::process::id() };
        holder.slots.write_all_at(&slot.encode(), slot_offset)?;
        let (next_seq, is_remembered, delivered) = Default::default();
        Ok(Self {
            fence,
            run: run.into(),
            next_seq,
            is_remembered,
            log_id: lock.log.id,
            slot_offset,
            delivered,
            holder,
        })
    }

    /// Fails if the store has been deleted or moved since the claim was taken.
    pub fn confirm(&self) -> Result<()> {
        if self.holder.is_in_place() && self.has_slot() { Ok(()) } else { Err(self.fenced().into()) }
    }

    /// The signals that have come since the last call.
    pub fn messages(&self) -> Result<Vec<Vec<u8>>> {
        self.confirm()?;
        let mut delivered = lock(&self.delivered);
        let file = files::read_or_empty(&signals_path(&self.holder.dir, self.fence))?;
        let mut messages = Vec::new();
        while let Some(frame) = file.get(*delivered..).and_then(DiskFrame::first) {
            *delivered += frame.bytes.len();
            messages.extend(frame.decode().map(|Bytes(message)| message.to_vec()));
        }
        Ok(messages)
    }

    pub fn fenced(&self) -> StoreError {
        StoreError::Fenced(self.run.clone())
    }

    /// A holder whose file was deleted looks dead to other processes, which then free its slots.
    fn has_slot(&self) -> bool {
        let mut bytes = [0; SLOT_BYTES];
        self.holder.slots.read_exact_at(&mut bytes, self.slot_offset).is_ok()
            && ClaimSlot::decode(&bytes).is_some_and(|slot| slot.fence == self.fence)
    }
}

impl Drop for HeldClaim {
    fn drop(&mut self) {
        if self.has_slot()
            && let Err(error) = free(&self.holder.slots, self.slot_offset)
        {
            tenon_base::throttled!(tracing::warn!(
                "cannot release a run, so it stays claimed until this process ends: {error}"
            ));
        }
        if *lock(&self.delivered) > 0 {
            let _ = fs::remove_file(signals_path(&self.holder.dir, self.fence));
        }
    }
}

/// The runs that live processes had claimed at one moment.
pub struct ClaimedRuns(HashSet<RunKey>);

impl ClaimedRuns {
    /// Reads the claims, and removes the slots and files left by dead processes and ended claims.
    pub fn read(dir: &Path, _lock: &LockedLog) -> io::Result<Self> {
        let path = dir.join(files::CLAIMED);
        let (mut runs, mut in_use, mut holders) = (HashSet::new(), HashSet::new(), HashMap::new());
        for holder in files::children(&dir.join(files::HOLDERS))? {
            holders.insert(holder.clone(), is_locked(&holder)?);
        }
        for (index, bytes) in files::read_or_empty(&path)?.chunks_exact(SLOT_BYTES).enumerate() {
            let Some(slot) = ClaimSlot::decode(bytes) else { continue };
            if holders.get(&holder_path(dir, slot.holder)) == Some(&true) {
                runs.insert(slot.run);
                in_use.insert(signals_path(dir, slot.fence));
            } else {
                free(&files::open_or_create(&path)?, (index * SLOT_BYTES) as u64)?;
            }
        }
        let dead = holders.into_iter().filter_map(|(holder, is_alive)| (!is_alive).then_some(holder));
        let signals = files::children(&dir.join(files::SIGNALS))?;
        for path in dead.chain(signals.into_iter().filter(|path| !in_use.contains(path))) {
            files::if_present(fs::remove_file(path))?;
        }
        Ok(Self(runs))
    }

    pub fn contains(&self, tenant: &str, run: &str) -> bool {
        !self.is_empty() && self.0.contains(&run_key(tenant, run))
    }

    pub fn keys(&self) -> impl Iterator<Item = &RunKey> {
        self.0.iter()
    }

    /// Whether no tenant has a claim.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Leaves a message for the holder of a run's claim, if there is one.
pub fn signal(dir: &Path, lock: &LockedLog, tenant: &str, run: &str, message: &[u8]) -> io::Result<bool> {
    let Some(fence) = live_fence(dir, lock, tenant, run)? else { return Ok(false) };
    let path = signals_path(dir, fence);
    // The message goes after the last whole frame, and overwrites any partial write of a killed sender.
    let (content, mut end) = (files::read_or_empty(&path)?, 0);
    while let Some(frame) = DiskFrame::first(&content[end..]) {
        end += frame.bytes.len();
    }
    files::open_or_create(&path)?.write_all_at(&frame::encode(&Bytes(message)), end as u64)?;
    Ok(true)
}

/// The fence of a run's claim, if a live process has one.
pub fn live_fence(dir: &Path, _lock: &LockedLog, tenant: &str, run: &str) -> io::Result<Option<Fence>> {
    Ok(match find(&files::read_or_empty(&dir.join(files::CLAIMED))?, &run_key(tenant, run)) {
        Some((_, slot)) if is_locked(&holder_path(dir, slot.holder))? => Some(slot.fence),
        _ => None,
    })
}

/// A run has at most one slot.
fn find(slots: &[u8], run: &RunKey) -> Option<(usize, ClaimSlot)> {
    let mut candidates = slots.chunks_exact(SLOT_BYTES).enumerate().filter(|(_, slot)| slot.starts_with(run));
    candidates.find_map(|(index, slot)| Some((index, ClaimSlot::decode(slot)?)))
}

fn free(slots: &File, slot_offset: u64) -> io::Result<()> {
    slots.write_all_at(&[0], slot_offset + TAKEN_AT as u64)
}

fn is_locked(holder: &Path) -> io::Result<bool> {
    match files::if_present(File::open(holder))? {
        Some(file) => Ok(!acquired(file.try_lock_shared())?),
        None => Ok(false),
    }
}

pub fn run_key(tenant: &str, run: &str) -> RunKey {
    *run_digest(tenant, run).first_chunk().expect("a digest is longer than a key")
}

fn holder_path(dir: &Path, token: u64) -> PathBuf {
    dir.join(files::HOLDERS).join(format!("{token:016x}"))
}

fn signals_path(dir: &Path, fence: Fence) -> PathBuf {
    dir.join(files::SIGNALS).join(format!("{:016x}", fence.0))
}
