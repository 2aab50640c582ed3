//! A process's claims. While it has any, one task renews their leases, fetches their signals and
//! reports their release, each for all of them in one statement.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_base::StoreError;
use tenon_store::{Claim, Fence};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::pool::{Pool, within};
use crate::statement::{PATIENCE, Statement};
use crate::upkeep::{Task, Upkeep};
use crate::{lock, random};

/// How often signals are fetched.
const BEAT: Duration = Duration::from_millis(100);
/// The end of the year 9999.
const LATEST_WAKE_MS: u64 = 253_402_300_799_000;

pub struct Claims {
    pool: Arc<Pool>,
    pub lease_seconds: i32,
    /// Addresses this process's signals.
    process: i64,
    holder: String,
    book: Mutex<Book>,
    /// Held while leases are changed, lest a renewal undo a release.
    turn: tokio::sync::Mutex<()>,
    released: Notify,
    pub upkeep: Upkeep,
}

#[derive(Default)]
struct Book {
    /// By token.
    held: HashMap<i64, Held>,
    /// Given up, which the database has yet to hear; each with its time to wake.
    leaving: Vec<(Held, Option<i64>)>,
    /// How many have left it.
    reported: usize,
    keeper: Option<JoinHandle<()>>,
}

struct Held {
    tenant: Arc<str>,
    run: String,
    ticket: Ticket,
    signals: Vec<Vec<u8>>,
}

/// What a commit must show.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub id: i64,
    pub fence: i64,
    pub token: i64,
    /// How many batches the database has acknowledged.
    pub batches: u64,
}

/// Gives a claim up unless its caller is still there to take it.
struct Undelivered(Arc<Claims>, Option<Ticket>);

impl Drop for Undelivered {
    fn drop(&mut self) {
        self.1.inspect(|ticket| self.0.release(ticket.token, None));
    }
}

impl Claims {
    pub fn new(pool: Arc<Pool>, lease_seconds: u16) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
        let host = host.map(|host| format!(" on {}", host.trim())).unwrap_or_default();
        Self {
            pool,
            lease_seconds: lease_seconds.max(1).into(),
            process: random(),
            holder: format!("process {}{host}", std::process::id()),
            book: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            released: Notify::new(),
            upkeep: Upkeep::default(),
        }
    }

    pub async fn claim(self: &Arc<Self>, tenant: &Arc<str>, run: &str) -> Result<Claim, StoreError> {
        self.settle_run(tenant, run).await?;
        let taking = tokio::spawn(self.clone().take(tenant.clone(), run.to_owned()));
        let mut taken = taking.await.map_err(|cause| StoreError::Unavailable(cause.to_string()))??;
        let ticket = taken.1.take().expect("it is delivered once");
        Ok(Claim { fence: Fence(ticket.token.cast_unsigned()), next_seq: ticket.batches })
    }

    pub fn ticket(&self, tenant: &str, run: &str, fence: Fence) -> Result<Ticket, StoreError> {
        self.with_held(tenant, run, fence, |held| held.ticket)
    }

    pub fn note_batches(&self, token: i64, batches: u64) {
        if let Some(held) = lock(&self.book).held.get_mut(&token) {
            held.ticket.batches = held.ticket.batches.max(batches);
        }
    }

    pub fn take_signals(&self, tenant: &str, run: &str, fence: Fence) -> Result<Vec<Vec<u8>>, StoreError> {
        self.with_held(tenant, run, fence, |held| std::mem::take(&mut held.signals))
    }

    pub async fn signal(&self, tenant: &str, run: &str, message: Vec<u8>) -> Result<bool, StoreError> {
        self.settle_run(tenant, run).await?;
        // The lock makes a release wait, which would otherwise miss the row and leave it for ever.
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
        let mut book = lock(&self.book);
        if let Some(held) = book.held.remove(&token) {
            book.leaving.push((held, wake_ms.map(|wake| wake.min(LATEST_WAKE_MS).cast_signed())));
            self.start_keeper(&mut book);
            self.released.notify_one();
        }
    }

    pub fn release_all(self: &Arc<Self>, tenant: &Arc<str>) {
        let is_own = |held: &&Held| Arc::ptr_eq(&held.tenant, tenant);
        let tokens: Vec<_> =
            lock(&self.book).held.values().filter(is_own).map(|held| held.ticket.token).collect();
        tokens.into_iter().for_each(|token| self.release(token, None));
    }

    /// Returns once the database knows of every release so far.
    pub async fn settle(&self) -> Result<(), StoreError> {
        self.settle_those(|_| true).await
    }

    /// [`Claims::settle`], for this run.
    pub async fn settle_run(&self, tenant: &str, run: &str) -> Result<(), StoreError> {
        self.settle_those(|held| held.is(tenant, run)).await
    }

    /// One turn reports all releases, and those who waited for them pass without a statement.
    async fn settle_those(&self, is_wanted: impl Fn(&Held) -> bool) -> Result<(), StoreError> {
        let last_wanted = {
            let book = lock(&self.book);
            book.leaving.iter().rposition(|(held, _)| is_wanted(held)).map(|place| book.reported + place)
        };
        let Some(last_wanted) = last_wanted else { return Ok(()) };
        let turn = within(PATIENCE, async { Ok(self.turn.lock().await) }).await;
        let _turn = turn.map_err(|failure| failure.explain(&self.pool.address))?;
        let (ids, tokens, wakes): (Vec<_>, Vec<_>, Vec<_>) = {
            let book = lock(&self.book);
            if last_wanted < book.reported {
                return Ok(());
            }
            book.leaving.iter().map(|(held, wake)| (held.ticket.id, held.ticket.token, *wake)).collect()
        };
        let statement = Statement::new(
            "SELECT tenon.flush($4), count(tenon.release(id, token, wake_ms)::text)
             FROM unnest($1, $2, $3) AS leaving (id, token, wake_ms)",
        );
        // Any other release that a crash takes back is made good when its lease ends.
        let (count, has_timer) = (ids.len(), wakes.iter().any(Option::is_some));
        let statement = statement.bind(ids).bind(tokens).bind(wakes).bind(has_timer);
        self.pool.rows::<()>(statement.urgent(PATIENCE)).await?;
        let mut book = lock(&self.book);
        book.leaving.drain(..count);
        book.reported += count;
        Ok(())
    }

    async fn take(self: Arc<Self>, tenant: Arc<str>, run: String) -> Result<Undelivered, StoreError> {
        let token = random();
        let statement = Statement::new(
            "SELECT id, fence, token, batches, holder FROM tenon.claim($1, $2, $3, $4, $5, $6)",
        );
        let statement = statement.name(&tenant).name(&run).bind(token).bind(self.process);
        let row = self.pool.row(statement.bind(&self.holder).bind(self.lease_seconds)).await?;
        let (id, fence, standing, batches, holder): (i64, i64, i64, i64, String) = row.unwrap_or_default();
        if standing != token {
            return Err(StoreError::Busy { run, holder });
        }
        let ticket = Ticket { id, fence, token, batches: batches.cast_unsigned() };
        let mut book = lock(&self.book);
        book.held.insert(token, Held { tenant, run, ticket, signals: Vec::new() });
        self.start_keeper(&mut book);
        Ok(Undelivered(self.clone(), Some(ticket)))
    }

    fn with_held<T>(
        &self,
        tenant: &str,
        run: &str,
        fence: Fence,
        read: impl FnOnce(&mut Held) -> T,
    ) -> Result<T, StoreError> {
        let mut book = lock(&self.book);
        let held = book.held.get_mut(&fence.0.cast_signed()).filter(|held| held.is(tenant, run));
        held.map(read).ok_or_else(|| StoreError::Fenced(run.to_owned()))
    }

    /// Returns whether the claim is this process's.
    fn deliver(&self, token: i64, message: Vec<u8>) -> bool {
        lock(&self.book).held.get_mut(&token).map(|held| held.signals.push(message)).is_some()
    }

    fn start_keeper(self: &Arc<Self>, book: &mut Book) {
        if book.keeper.as_ref().is_none_or(JoinHandle::is_finished) {
            book.keeper = Handle::try_current().ok().map(|runtime| runtime.spawn(self.clone().keep()));
        }
    }

    /// What fails is tried again at the next beat.
    async fn keep(self: Arc<Self>) {
        let period = Duration::from_secs(self.lease_seconds.cast_unsigned().into()) / 3;
        let patience = period.clamp(Duration::from_secs(3), PATIENCE);
        let (mut beat, mut renewal) = (Instant::now() + BEAT, Instant::now() + period);
        let mut heard = Vec::new();
        loop {
            let _ = timeout_at(beat, self.released.notified()).await;
            self.upkeep.record(Task::Release, &self.settle().await);
            let now = Instant::now();
            if now < beat {
                continue;
            }
            {
                let mut book = lock(&self.book);
                if book.held.is_empty() && book.leaving.is_empty() {
                    book.keeper = None;
                    // No claim is left that a signal could be for.
                    self.upkeep.record(Task::FetchSignals, &Ok(()));
                    return;
                }
            }
            if now >= renewal && self.upkeep.record(Task::Renew, &self.renew(patience).await) {
                renewal = now + period;
            }
            self.upkeep.record(Task::FetchSignals, &self.listen(&mut heard, patience).await);
            beat = Instant::now() + BEAT;
        }
    }

    pub async fn renew(&self, patience: Duration) -> Result<(), StoreError> {
        let _turn = self.turn.lock().await;
        let (ids, tokens): (Vec<_>, Vec<_>) =
            lock(&self.book).held.values().map(|held| (held.ticket.id, held.ticket.token)).unzip();
        let statement = Statement::new("SELECT tenon.renew($1, $2, $3)").bind(ids).bind(&tokens);
        let mut kept: Vec<i64> = self.pool.value(statement.bind(self.lease_seconds).urgent(patience)).await?;
        kept.sort_unstable();
        let mut book = lock(&self.book);
        for lost in tokens.iter().filter(|token| kept.binary_search(token).is_err()) {
            if let Some(Held { run, .. }) = book.held.remove(lost) {
                tracing::warn!(
                    run,
                    "the lease of a run ended before it was renewed, so this process gives it up"
                );
            }
        }
        Ok(())
    }

    /// A signal is deleted only after it has arrived, so a lost answer loses none.
    async fn listen(&self, heard: &mut Vec<i64>, patience: Duration) -> Result<(), StoreError> {
        let statement = Statement::new(
            "WITH heard AS (DELETE FROM tenon.signals WHERE process = $1 AND id = ANY ($2))
             SELECT id, token, message FROM tenon.signals WHERE process = $1 AND id <> ALL ($2) ORDER BY id",
        );
        let signals: Vec<(i64, i64, Vec<u8>)> =
            self.pool.rows(statement.bind(self.process).bind(&*heard).urgent(patience)).await?;
        heard.clear();
        for (id, token, message) in signals {
            // One for a claim whose answer is still on its way stays for the next beat.
            heard.extend(self.deliver(token, message).then_some(id));
        }
        Ok(())
    }
}

impl Held {
    fn is(&self, tenant: &str, run: &str) -> bool {
        self.run == run && *self.tenant == *tenant
    }
}
