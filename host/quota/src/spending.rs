//! Counts a tenant's tokens and money by the UTC day and month.
//!
//! The totals are one value in the tenant's part of the store, so all processes share them and pruning does not
//! change them. A process counts at once, and adds to that value in the background.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use tenon_base::{Fault, StoreError, fault, lock, throttled};
use tenon_store::{Durability, KvWrite, Store};

/// The scope, the key and the JSON of [`Totals`] are a stored format.
const SCOPE: &str = "spending";
const KEY: &str = "totals";
/// How long a run may begin without a look at what other processes have spent.
const LIFETIME: Duration = Duration::from_secs(1);
/// Calls that end within this time share one write.
const WRITE_DELAY: Duration = Duration::from_millis(100);
const NANOS_A_DOLLAR: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub tokens: u64,
    nanodollars: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    date: Date,
    pub day: Spent,
    pub month: Spent,
}

/// The limits of one period, in tokens and in dollars.
pub type SpendingLimits = (Option<u64>, Option<f64>);

pub struct Ledger {
    store: Arc<dyn Store>,
    state: Mutex<SpendingState>,
    syncing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct SpendingState {
    stored: Totals,
    read_at: Option<Instant>,
    /// What this process has spent, and has yet to store.
    pending: Spent,
    is_sync_planned: bool,
}

impl Ledger {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, state: Mutex::default(), syncing: tokio::sync::Mutex::default() }
    }

    /// A call of unknown price adds only its tokens.
    pub fn add(self: &Arc<Self>, tokens: u64, cost: Option<f64>) {
        let nanodollars = (cost.unwrap_or(0.0) * NANOS_A_DOLLAR).round() as u64;
        let mut state = lock(&self.state);
        state.pending = state.pending.plus(Spent { tokens, nanodollars });
        self.plan_sync(&mut state, WRITE_DELAY);
    }

    /// Refuses another call of a model once a limit has been reached.
    pub fn check(&self, daily: SpendingLimits, monthly: SpendingLimits) -> Result<(), Fault> {
        let Totals { day, month, .. } = self.totals();
        for (spent, (tokens, cost), period, setting) in
            [(day, daily, "day", "daily"), (month, monthly, "month", "monthly")]
        {
            let (what, unit) = match (tokens, cost) {
                (Some(most), _) if spent.tokens >= most => (format!("{most} tokens"), "tokens"),
                (_, Some(most)) if spent.cost() >= most => (format!("${most}"), "cost"),
                _ => continue,
            };
            return Err(fault!(Budget,
                "the tenant has spent its {what} for the {period}";
                "resume the run in the next {period} (UTC), or ask the operator to raise `{setting}_{unit}`"
            ));
        }
        Ok(())
    }

    pub fn totals(&self) -> Totals {
        let state = lock(&self.state);
        state.stored.plus(state.pending, today())
    }

    /// Call this before a run begins. Only the first call waits for the store.
    pub async fn refresh(self: &Arc<Self>) -> Result<(), StoreError> {
        let read_at = lock(&self.state).read_at;
        match read_at {
            None => return self.sync().await,
            Some(time) if time.elapsed() > LIFETIME => self.plan_sync(&mut lock(&self.state), Duration::ZERO),
            Some(_) => {}
        }
        Ok(())
    }

    /// Stores what is pending, if anything is.
    pub async fn flush(self: &Arc<Self>) {
        if lock(&self.state).pending != Spent::default() {
            self.sync().await.unwrap_or_else(warn);
        }
    }

    /// Stores what is pending, and reads what others have stored. This has a task of its own, because stopping it
    /// half way would count something twice.
    pub async fn sync(self: &Arc<Self>) -> Result<(), StoreError> {
        let ledger = self.clone();
        let task = tokio::spawn(async move { ledger.exchange().await });
        task.await.map_err(|cause| StoreError::Unavailable(cause.to_string()))?
    }

    fn plan_sync(self: &Arc<Self>, state: &mut SpendingState, delay: Duration) {
        // A call may be dropped outside the runtime. What it spent then waits for the next write.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if std::mem::replace(&mut state.is_sync_planned, true) {
            return;
        }
        let ledger = self.clone();
        runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            lock(&ledger.state).is_sync_planned = false;
            ledger.exchange().await.unwrap_or_else(warn);
        });
    }

    async fn exchange(&self) -> Result<(), StoreError> {
        let _guard = self.syncing.lock().await;
        loop {
            let json = self.store.kv_get_lossy(SCOPE, KEY).await?;
            let read = json.as_deref().and_then(|json| serde_json::from_slice::<Totals>(json).ok());
            let (pending, known) = {
                let state = lock(&self.state);
                (state.pending, state.stored)
            };
            // A damaged value cannot be compared, and gives way to what this process last knew.
            let is_damaged = json.is_some() && read.is_none();
            let stored = if is_damaged { known } else { read.unwrap_or_default() }.plus(pending, today());
            if pending != Spent::default() {
                let write = KvWrite::new(SCOPE, KEY, serde_json::to_vec(&stored).ok());
                let write = KvWrite { expected: (!is_damaged).then_some(json), ..write };
                match self.store.kv_put(write, Durability::Process).await {
                    Err(StoreError::KvConflict) => continue,
                    written => written?,
                }
            }
            let mut state = lock(&self.state);
            (state.stored, state.read_at) = (stored, Some(Instant::now()));
            state.pending.tokens -= pending.tokens;
            state.pending.nanodollars -= pending.nanodollars;
            return Ok(());
        }
    }
}

impl Spent {
    pub fn cost(self) -> f64 {
        self.nanodollars as f64 / NANOS_A_DOLLAR
    }

    fn plus(self, more: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(more.tokens),
            nanodollars: self.nanodollars.saturating_add(more.nanodollars),
        }
    }
}

impl Totals {
    /// A server whose clock is a day behind adds to the later day, and so cannot reset it.
    fn plus(self, more: Spent, today: Date) -> Self {
        let date = if self.date.yesterday().is_ok_and(|before| before == today) { self.date } else { today };
        let carry = |spent: Spent, is_same_period| if is_same_period { spent.plus(more) } else { more };
        let is_same_month = date.first_of_month() == self.date.first_of_month();
        Self { date, day: carry(self.day, date == self.date), month: carry(self.month, is_same_month) }
    }
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}

fn warn(error: StoreError) {
    throttled!(tracing::warn!("cannot store a tenant's spending yet: {error}"));
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn totals_begin_anew_with_each_day_and_month_and_survive_a_slow_clock() {
        let mut totals = Totals::default();
        for (today, day, month) in [
            (date(2027, 1, 30), 1, 1),
            (date(2027, 1, 30), 2, 2),
            (date(2027, 1, 31), 1, 3),
            (date(2027, 1, 30), 2, 4),
            (date(2027, 2, 1), 1, 1),
            (date(2027, 1, 31), 2, 2),
            (date(2028, 2, 1), 1, 1),
        ] {
            totals = totals.plus(Spent { tokens: 1, nanodollars: 0 }, today);
            assert_eq!((totals.day.tokens, totals.month.tokens), (day, month), "{today}");
        }
    }
}
