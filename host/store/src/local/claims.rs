//! Claims, kept in files so that they depend on no process but their own.
//!
//! A claim's file names its holder, and signals are appended to it. The holder keeps a file of its own
//! locked, which the system unlocks when the process dies. One descriptor thus serves all its claims.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::fault::{Result, lock};
use super::frame::{self, Bytes, Frame};
use super::lock::was_free;
use super::log::LockedLog;
use super::{files, os, random, run_digest};
use crate::{Fence, StoreError};

const MAX_SPARES: usize = 64;

/// The proof that a process lives.
pub struct Holder {
    token: u64,
    path: PathBuf,
    _locked: File,
    /// The files of claims that it has given up. Renaming one costs far less than making another.
    /// They lie unlocked beside its own, where anyone who tidies up may delete them.
    spares: Mutex<Vec<PathBuf>>,
}

impl Holder {
    pub fn new(dir: &Path, _lock: &LockedLog) -> io::Result<Self> {
        let token = random();
        let path = holder_path(dir, token);
        let file = File::create_new(&path)?;
        file.lock()?;
        Ok(Self { token, path, _locked: file, spares: Mutex::default() })
    }

    /// False once the store has been deleted or moved.
    pub fn is_in_place(&self) -> bool {
        self.path.exists()
    }

    /// Signals are written under the log's lock too, so none for an earlier claim can come after this.
    fn write_claim(&self, _lock: &LockedLog, path: &Path, header: &[u8]) -> io::Result<()> {
        let reuse = |spare: PathBuf| {
            // Emptying it first would make ext4 write it to the disk.
            let file = File::options().write(true).open(&spare)?;
            os::write_at(&file, header, 0)?;
            if file.metadata()?.len() > header.len() as u64 {
                file.set_len(header.len() as u64)?;
            }
            fs::rename(spare, path)
        };
        let spare = lock(&self.spares).pop();
        match spare.map(reuse) {
            Some(Ok(())) => Ok(()),
            _ => fs::write(path, header),
        }
    }

    fn remove_claim(&self, path: &Path) {
        let spare = self.path.with_extension(format!("{:016x}", random()));
        if lock(&self.spares).len() < MAX_SPARES && fs::rename(path, &spare).is_ok() {
            lock(&self.spares).push(spare);
        } else {
            let _ = fs::remove_file(path);
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        for path in lock(&self.spares).iter().chain([&self.path]) {
            let _ = fs::remove_file(path);
        }
    }
}

/// The first frame of a claim's file.
#[derive(Serialize, Deserialize)]
struct Owner {
    pid: u32,
    holder: u64,
    tenant: String,
    run: String,
}

/// A claim of this process, given up when dropped.
pub struct Held {
    pub fence: Fence,
    pub run: String,
    /// Changes only under the log's lock.
    pub next_seq: AtomicU64,
    /// The log in use when the claim was taken.
    pub log_id: u64,
    path: PathBuf,
    /// How much of the file has been read.
    delivered: Mutex<usize>,
    holder: Arc<Holder>,
}

impl Held {
    pub fn take(dir: &Path, lock: &LockedLog, holder: Arc<Holder>, tenant: &str, run: &str) -> Result<Self> {
        let path = claim_path(dir, tenant, run);
        if let Some(owner) = live_owner(dir, &path)? {
            return Err(StoreError::Busy { run: run.into(), holder: format!("process {}", owner.pid) }.into());
        }
        let fence = Fence(random());
        let owner =
            Owner { pid: std::process::id(), holder: holder.token, tenant: tenant.into(), run: run.into() };
        let header = frame::encode(&owner);
        holder.write_claim(lock, &path, &header)?;
        let delivered = Mutex::new(header.len());
        Ok(Self { fence, run: owner.run, next_seq: 0.into(), log_id: lock.log.id, path, delivered, holder })
    }

    /// Fails if the store has been deleted or moved from under the claim.
    pub fn confirm(&self) -> Result<()> {
        if self.holder.is_in_place() { Ok(()) } else { Err(self.fenced().into()) }
    }

    /// The signals that have come since the last call.
    pub fn messages(&self) -> Result<Vec<Vec<u8>>> {
        self.confirm()?;
        let mut delivered = lock(&self.delivered);
        let file = files::if_present(fs::read(&self.path))?.ok_or_else(|| self.fenced())?;
        let mut messages = Vec::new();
        while let Some(frame) = file.get(*delivered..).and_then(Frame::first) {
            *delivered += frame.bytes.len();
            messages.extend(frame.decode().map(|Bytes(message)| message.to_vec()));
        }
        Ok(messages)
    }

    pub fn fenced(&self) -> StoreError {
        StoreError::Fenced(self.run.clone())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.holder.is_in_place() {
            self.holder.remove_claim(&self.path);
        }
    }
}

/// Leaves a message for the holder of a run's claim, if there is one.
pub fn signal(dir: &Path, _lock: &LockedLog, tenant: &str, run: &str, message: &[u8]) -> io::Result<bool> {
    let path = claim_path(dir, tenant, run);
    if live_owner(dir, &path)?.is_none() {
        return Ok(false);
    }
    let delivery = fs::read(&path).and_then(|content| {
        // Written after the last whole frame, over whatever a killed sender left.
        let mut end = 0;
        while let Some(frame) = Frame::first(&content[end..]) {
            end += frame.bytes.len();
        }
        os::write_at(&File::options().write(true).open(&path)?, &frame::encode(&Bytes(message)), end as u64)
    });
    Ok(files::if_present(delivery)?.is_some())
}

pub fn is_claimed(dir: &Path, _lock: &LockedLog, tenant: &str, run: &str) -> io::Result<bool> {
    Ok(live_owner(dir, &claim_path(dir, tenant, run))?.is_some())
}

pub fn claimed_runs(dir: &Path, _lock: &LockedLog, tenant: &str) -> io::Result<HashSet<String>> {
    Ok(live_owners(dir)?.into_iter().filter(|owner| owner.tenant == tenant).map(|owner| owner.run).collect())
}

/// Whether any tenant has a claim.
pub fn any_claimed(dir: &Path, _lock: &LockedLog) -> io::Result<bool> {
    Ok(!live_owners(dir)?.is_empty())
}

/// Also removes the files of dead processes.
fn live_owners(dir: &Path) -> io::Result<Vec<Owner>> {
    let mut owners = Vec::new();
    for path in files::children(&dir.join(files::CLAIMS))? {
        match live_owner(dir, &path)? {
            Some(owner) => owners.push(owner),
            None => drop(files::if_present(fs::remove_file(path))?),
        }
    }
    for path in files::children(&dir.join(files::HOLDERS))? {
        if !is_locked(&path)? {
            files::if_present(fs::remove_file(path))?;
        }
    }
    Ok(owners)
}

fn live_owner(dir: &Path, claim: &Path) -> io::Result<Option<Owner>> {
    let content = files::if_present(fs::read(claim))?.unwrap_or_default();
    match Frame::first(&content).and_then(Frame::decode::<Owner>) {
        Some(owner) if is_locked(&holder_path(dir, owner.holder))? => Ok(Some(owner)),
        _ => Ok(None),
    }
}

fn is_locked(holder: &Path) -> io::Result<bool> {
    match files::if_present(File::open(holder))? {
        Some(file) => Ok(!was_free(file.try_lock_shared())?),
        None => Ok(false),
    }
}

fn claim_path(dir: &Path, tenant: &str, run: &str) -> PathBuf {
    dir.join(files::CLAIMS).join(hex::encode(run_digest(tenant, run)))
}

fn holder_path(dir: &Path, token: u64) -> PathBuf {
    dir.join(files::HOLDERS).join(format!("{token:016x}"))
}
