//! A process's claims on runs. While there are claims, one background task renews their leases, fetches their
//! signals and reports releases, with one statement for each of these jobs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_base::StoreError;
use tenon_store::maintenance::REMEMBERED_IDS;
use tenon_store::{Claim, Fence};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::pool::{ConnectionPool, with_timeout};
use crate::statement::{Statement, TIMEOUT};
use crate::upkeep::{Upkeep, UpkeepTask};
use crate::{lock, random};

/// How often signals are fetched.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The end of the year 9999.
const LATEST_WAKE_MS: u64 = 253_402_300_799_000;

pub struct Claims {
    pool: Arc<ConnectionPool>,
    pub lease_seconds: i32,
    /// The random id to which this process's signals are addressed.
    process: i64,
    holder: String,
    table: Mutex<ClaimTable>,
    /// Locked while leases are changed, so that a renewal cannot undo a release.
    lease_lock: tokio::sync::Mutex<()>,
    released: Notify,
    pub upkeep: Upkeep,
}

#[derive(Default)]
struct ClaimTable {
    /// The claims in force, by token.
    active: HashMap<i64, ActiveClaim>,
    /// The releases that the database has not been told of yet, each with its time to wake.
    unreported: Vec<(ActiveClaim, Option<i64>)>,
    /// The number of releases that the database has been told of.
    reported: usize,
    upkeep_task: Option<JoinHandle<()>>,
}

struct ActiveClaim {
    tenant: Arc<str>,
    run: String,
    proof: ClaimProof,
    signals: Vec<Vec<u8>>,
}

/// The values with which a commit proves its claim.
#[derive(Clone, Copy)]
pub struct ClaimProof {
    pub id: i64,
    pub fence: i64,
    pub token: i64,
    /// How many batches the database has acknowledged.
    pub batches: u64,
}

/// Releases a new claim if its caller stopped waiting before the claim arrived.
struct ReleaseOnDrop(Arc<Claims>, Option<ClaimProof>);

impl Drop for ReleaseOnDrop {
    fn drop(&mut self) {
        self.1.inspect(|proof| self.0.release(proof.token, None));
    }
}

impl Claims {
    pub fn new(pool: Arc<ConnectionPool>, lease_seconds: u16) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
        let host = host.map(|host| format!(" on {}", host.trim())).unwrap_or_default();
        Self {
            pool,
            lease_seconds: lease_seconds.max(1).into(),
            process: random(),
            holder: format!("process {}{host}", std::process::id()),
            table: Mutex::default(),
            lease_lock: tokio::sync::Mutex::default(),
            released: Notify::new(),
            upkeep: Upkeep::default(),
        }
    }

    pub async fn claim(self: &Arc<Self>, tenant: &Arc<str>, run: &str) -> Result<Claim, StoreError> {
        self.flush_release_of(tenant, run).await?;
        let taking = tokio::spawn(self.clone().take(tenant.clone(), run.to_owned()));
        let (mut taken, is_remembered) =
            taking.await.map_err(|cause| StoreError::Unavailable(cause.to_string()))??;
        let proof = taken.1.take().expect("it is delivered once");
        Ok(Claim { fence: Fence(proof.token.cast_unsigned()), next_seq: proof.batches, is_remembered })
    }

    pub fn proof(&self, tenant: &str, run: &str, fence: Fence) -> Result<ClaimProof, StoreError> {
        self.with_active(tenant, run, fence, |active| active.proof)
    }

    pub fn note_batches(&self, token: i64, batches: u64) {
        if let Some(active) = lock(&self.table).active.get_mut(&token) {
            active.proof.batches = active.proof.batches.max(batches);
        }
    }

    pub fn take_signals(&self, tenant: &str, run: &str, fence: Fence) -> Result<Vec<Vec<u8>>, StoreError> {
        self.with_active(tenant, run, fence, |active| std::mem::take(&mut active.signals))
    }

    pub async fn signal(&self, tenant: &str, run: &str, message: Vec<u8>) -> Result<bool, StoreError> {
        self.flush_release_of(tenant, run).await?;
        // The row lock makes a release wait. Otherwise the release would miss the signal, which would never
        // be deleted.
        let statement = Statement::new(
            "WITH claim AS (SELECT process, token FROM tenon.standing
                            WHERE (run, tenant) = ($1, $2) AND is_claimed FOR KEY SHARE),
             sent AS (INSERT INTO tenon.signals (process, token, message)
                      SELECT process, token, $3 FROM claim WHERE process <> $4)
             SELECT token FROM claim",
        );
        let statement = statement.name(run).name(tenant).bind(&message).bind(self.process).once();
        let Some((token,)) = self.pool.row::<(i64,)>(statement).await? else { return Ok(false) };
        self.deliver(token, message);
        Ok(true)
    }

    pub fn release(self: &Arc<Self>, token: i64, wake_ms: Option<u64>) {
        let mut table = lock(&self.table);
        if let Some(active) = table.active.remove(&token) {
            table.unreported.push((active, wake_ms.map(|wake| wake.min(LATEST_WAKE_MS).cast_signed())));
            self.start_upkeep(&mut table);
            self.released.notify_one();
        }
    }

    pub fn release_all(self: &Arc<Self>, tenant: &Arc<str>) {
        let is_own = |active: &&ActiveClaim| Arc::ptr_eq(&active.tenant, tenant);
        let tokens: Vec<_> =
            lock(&self.table).active.values().filter(is_own).map(|active| active.proof.token).collect();
        tokens.into_iter().for_each(|token| self.release(token, None));
    }

    /// Returns once the database knows of every release so far.
    pub async fn flush_releases(&self) -> Result<(), StoreError> {
        self.flush_releases_where(|_| true).await
    }

    /// Returns once the database knows of every release of this run.
    pub async fn flush_release_of(&self, tenant: &str, run: &str) -> Result<(), StoreError> {
        self.flush_releases_where(|active| active.is(tenant, run)).await
    }

    /// One statement reports all releases, so callers that waited for the lock usually send nothing.
    async fn flush_releases_where(&self, is_wanted: impl Fn(&ActiveClaim) -> bool) -> Result<(), StoreError> {
        let last_wanted = {
            let table = lock(&self.table);
            table
                .unreported
                .iter()
                .rposition(|(active, _)| is_wanted(active))
                .map(|index| table.reported + index)
        };
        let Some(last_wanted) = last_wanted else { return Ok(()) };
        let guard = with_timeout(TIMEOUT, async { Ok(self.lease_lock.lock().await) }).await;
        let _guard = guard.map_err(|failure| failure.explain(&self.pool.address))?;
        let (ids, tokens, wakes): (Vec<_>, Vec<_>, Vec<_>) = {
            let table = lock(&self.table);
            if last_wanted < table.reported {
                return Ok(());
            }
            table
                .unreported
                .iter()
                .map(|(active, wake)| (active.proof.id, active.proof.token, *wake))
                .collect()
        };
        let statement = Statement::new(
            "SELECT tenon.flush($4), count(tenon.release(id, token, wake_ms)::text)
             FROM unnest($1, $2, $3) AS leaving (id, token, wake_ms)",
        );
        // Only a release with a timer is flushed. If a crash undoes another release, the lease just expires.
        let (count, has_timer) = (ids.len(), wakes.iter().any(Option::is_some));
        let statement = statement.bind(ids).bind(tokens).bind(wakes).bind(has_timer);
        self.pool.rows::<()>(statement.urgent(TIMEOUT)).await?;
        let mut table = lock(&self.table);
        table.unreported.drain(..count);
        table.reported += count;
        Ok(())
    }

    async fn take(
        self: Arc<Self>,
        tenant: Arc<str>,
        run: String,
    ) -> Result<(ReleaseOnDrop, bool), StoreError> {
        let token = random();
        let statement = Statement::new(
            "SELECT id, fence, token, batches, holder, batches = 0 AND tenon.has_key($1, $7, $2)
             FROM tenon.claim($1, $2, $3, $4, $5, $6)",
        );
        let statement = statement.name(&tenant).name(&run).bind(token).bind(self.process);
        let row =
            self.pool.row(statement.bind(&self.holder).bind(self.lease_seconds).name(REMEMBERED_IDS)).await?;
        let (id, fence, current_token, batches, holder, is_remembered): (i64, i64, i64, i64, String, bool) =
            row.unwrap_or_default();
        if current_token != token {
            return Err(StoreError::Busy { run, holder });
        }
        let proof = ClaimProof { id, fence, token, batches: batches.cast_unsigned() };
        let mut table = lock(&self.table);
        table.active.insert(token, ActiveClaim { tenant, run, proof, signals: Vec::new() });
        self.start_upkeep(&mut table);
        Ok((ReleaseOnDrop(self.clone(), Some(proof)), is_remembered))
    }

    fn with_active<T>(
        &self,
        tenant: &str,
        run: &str,
        fence: Fence,
        read: impl FnOnce(&mut ActiveClaim) -> T,
    ) -> Result<T, StoreError> {
        let mut table = lock(&self.table);
        let active = table.active.get_mut(&fence.0.cast_signed()).filter(|active| active.is(tenant, run));
        active.map(read).ok_or_else(|| StoreError::Fenced(run.to_owned()))
    }

    /// Returns whether the claim is this process's.
    fn deliver(&self, token: i64, message: Vec<u8>) -> bool {
        lock(&self.table).active.get_mut(&token).map(|active| active.signals.push(message)).is_some()
    }

    fn start_upkeep(self: &Arc<Self>, table: &mut ClaimTable) {
        if table.upkeep_task.as_ref().is_none_or(JoinHandle::is_finished) {
            table.upkeep_task =
                Handle::try_current().ok().map(|runtime| runtime.spawn(self.clone().run_upkeep()));
        }
    }

    /// Runs until no claim is left. Work that fails is tried again at the next poll.
    async fn run_upkeep(self: Arc<Self>) {
        let period = Duration::from_secs(self.lease_seconds.cast_unsigned().into()) / 3;
        let timeout = period.clamp(Duration::from_secs(3), TIMEOUT);
        let (mut next_poll, mut renewal) = (Instant::now() + POLL_INTERVAL, Instant::now() + period);
        let mut delivered = Vec::new();
        loop {
            let _ = timeout_at(next_poll, self.released.notified()).await;
            self.upkeep.record(UpkeepTask::Release, &self.flush_releases().await);
            let now = Instant::now();
            if now < next_poll {
                continue;
            }
            {
                let mut table = lock(&self.table);
                if table.active.is_empty() && table.unreported.is_empty() {
                    table.upkeep_task = None;
                    // No claim is left that a signal could be for.
                    self.upkeep.record(UpkeepTask::FetchSignals, &Ok(()));
                    return;
                }
            }
            if now >= renewal && self.upkeep.record(UpkeepTask::Renew, &self.renew(timeout).await) {
                renewal = now + period;
            }
            self.upkeep.record(UpkeepTask::FetchSignals, &self.fetch_signals(&mut delivered, timeout).await);
            next_poll = Instant::now() + POLL_INTERVAL;
        }
    }

    pub async fn renew(&self, timeout: Duration) -> Result<(), StoreError> {
        let _guard = self.lease_lock.lock().await;
        let (ids, tokens): (Vec<_>, Vec<_>) =
            lock(&self.table).active.values().map(|active| (active.proof.id, active.proof.token)).unzip();
        let statement = Statement::new("SELECT tenon.renew($1, $2, $3)").bind(ids).bind(&tokens);
        let mut kept: Vec<i64> = self.pool.value(statement.bind(self.lease_seconds).urgent(timeout)).await?;
        kept.sort_unstable();
        let mut table = lock(&self.table);
        for lost in tokens.iter().filter(|token| kept.binary_search(token).is_err()) {
            if let Some(ActiveClaim { run, .. }) = table.active.remove(lost) {
                tracing::warn!(
                    run_id = run,
                    "the lease of a run ended before it was renewed, so this process gives it up"
                );
            }
        }
        Ok(())
    }

    /// Fetches new signals. A signal is deleted only after it has arrived, so a lost response loses no
    /// signal.
    async fn fetch_signals(&self, delivered: &mut Vec<i64>, timeout: Duration) -> Result<(), StoreError> {
        let statement = Statement::new(
            "WITH heard AS (DELETE FROM tenon.signals WHERE process = $1 AND id = ANY ($2))
             SELECT id, token, message FROM tenon.signals WHERE process = $1 AND id <> ALL ($2) ORDER BY id",
        );
        let signals: Vec<(i64, i64, Vec<u8>)> =
            self.pool.rows(statement.bind(self.process).bind(&*delivered).urgent(timeout)).await?;
        delivered.clear();
        for (id, token, message) in signals {
            // A signal for a claim that is still being made stays until the next poll.
            delivered.extend(self.deliver(token, message).then_some(id));
        }
        Ok(())
    }
}

impl ActiveClaim {
    fn is(&self, tenant: &str, run: &str) -> bool {
        self.run == run && *self.tenant == *tenant
    }
}
