//! Fires schedules. Every server does so, and they share each schedule's cursor through the store.

use std::collections::HashMap;

use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tenon_base::{Result, StoreError, digest};
use tenon_project::internals::Firing;
use tenon_store::{Durability, KvWrite};
use tenon_trigger::{Overlap, Schedule, ScheduleCursor, SchedulePlan, Trigger, TriggerSource, run_id};
use tokio::time::{Instant, sleep};

use super::{RETRY_DELAY, ROUND, occasion};
use crate::{Health, Service};

const CURSORS: &str = "schedules";
/// A schedule that catches up lets the others have their turn after this many steps.
const STEPS_A_ROUND: usize = 20;

/// What this server knows of a schedule, which saves it from reading the store in each round.
#[derive(Default)]
struct Known {
    cursor: Option<ScheduleCursor>,
    rests_until: Option<Instant>,
}

struct Scheduled<'a> {
    service: &'a Service,
    name: &'a str,
    trigger: &'a Trigger,
    schedule: &'a Schedule,
    /// Changed times get a new cursor, so that an edit makes up no missed times.
    key: String,
}

impl Service {
    /// Never returns.
    pub(super) async fn fire_schedules(&self) {
        let mut known = HashMap::<String, Known>::new();
        loop {
            let (config, mut turns) = (self.trigger_settings(), Vec::new());
            for (name, trigger) in &config.triggers {
                let (name, TriggerSource::Schedule(schedule)) = (name.get_ref(), &trigger.source) else {
                    continue;
                };
                let key =
                    format!("{name}~{}", self.under_profile(occasion(&digest(schedule.times.to_string()))));
                let before = known.remove(&key).unwrap_or_default();
                turns.push(Scheduled { service: self, name, trigger, schedule, key }.take_turn(before));
            }
            known = join_all(turns).await.into_iter().collect();
            sleep(ROUND).await;
        }
    }
}

impl Scheduled<'_> {
    async fn take_turn(self, mut known: Known) -> (String, Known) {
        let is_idle =
            |cursor: &ScheduleCursor| self.schedule.plan(cursor, Timestamp::now()) == SchedulePlan::Idle;
        if known.rests_until.is_none_or(|time| time <= Instant::now())
            && !known.cursor.as_ref().is_some_and(is_idle)
            && self.service.health() == Health::Ok
        {
            match self.advance().await {
                Ok(cursor) => known.cursor = cursor,
                Err(error) => {
                    let name = self.name;
                    tenon_base::throttled!(tracing::error!(
                        "the trigger `{name}` cannot start its run: {error}"
                    ));
                    known.rests_until = Some(Instant::now() + RETRY_DELAY);
                }
            }
        }
        (self.key, known)
    }

    /// Does what is due. Returns the cursor, unless there is more to do.
    async fn advance(&self) -> Result<Option<ScheduleCursor>> {
        let store = self.service.store();
        for _ in 0..STEPS_A_ROUND {
            let (stored, now) = (store.kv_get(CURSORS, &self.key).await?, Timestamp::now());
            let cursor =
                stored.as_deref().and_then(|json| serde_json::from_slice::<ScheduleCursor>(json).ok());
            let next = match cursor.map(|cursor| (self.schedule.plan(&cursor, now), cursor)) {
                None => ScheduleCursor::new(now),
                Some((SchedulePlan::Idle, cursor)) => return Ok(Some(cursor)),
                Some((SchedulePlan::Move(moved), _)) => {
                    tracing::warn!(
                        trigger = self.name,
                        "the schedule has missed times, or the clock has changed"
                    );
                    moved
                }
                Some((SchedulePlan::Fire(time), cursor)) => match self.fire(&cursor, time).await? {
                    Some(moved) => moved,
                    None => return Ok(Some(cursor)),
                },
            };
            let json = serde_json::to_vec(&next).expect("keys are text");
            let write = KvWrite { expected: Some(stored), ..KvWrite::new(CURSORS, &self.key, Some(json)) };
            match store.kv_put(write, Durability::Process).await {
                // Another server was first, and the next step reads its cursor.
                Ok(()) | Err(StoreError::KvConflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Returns the cursor after `time`, or `None` if that time has to wait.
    async fn fire(&self, cursor: &ScheduleCursor, time: Timestamp) -> Result<Option<ScheduleCursor>> {
        if let Some(previous) = cursor.last_fired.filter(|_| self.schedule.overlap != Overlap::Allow)
            && let Some(run) = self.service.store().summary(&self.run_id(previous)).await?
            && run.status.is_unfinished()
        {
            if self.schedule.overlap == Overlap::Wait {
                return Ok(None);
            }
            tracing::warn!(
                trigger = self.name,
                "{time} is skipped, because run {} is still running",
                run.run_id
            );
            return Ok(Some(cursor.after_dropping(time)));
        }
        let details = json!({ "scheduled_for": time, "previous": cursor.last_fired });
        self.service.fire_durably(Firing::new(self.name, self.trigger, self.run_id(time), details)).await?;
        Ok(Some(cursor.after_firing(time)))
    }

    fn run_id(&self, time: Timestamp) -> String {
        run_id(&[self.name], &self.service.under_profile(&time.strftime("%Y%m%dT%H%M%SZ").to_string()))
    }
}
