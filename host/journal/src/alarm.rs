//! Alarms: work that some server must do once a time has come. They are key-value data, and a stored format.
//!
//! An alarm is stored before the state that needs it, and deleted only after its work is done. Ringing it twice,
//! or needlessly, does no harm.

use serde::{Deserialize, Serialize};
use tenon_base::{StoreError, new_id};
use tenon_store::{Durability, KvWrite, Store};

/// The keys begin with their time, so the first is the next to ring.
const ALARMS: &str = "alarms";
const ALARMS_A_PAGE: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alarm {
    /// This run may have passed a deadline, or the end of a `delay`.
    Run(String),
    /// The mailbox at this address may hold an event to deliver or to drop.
    Mailbox(String),
}

pub struct StoredAlarm {
    pub key: String,
    pub time_ms: u64,
    /// `None` if the value is damaged.
    pub alarm: Option<Alarm>,
}

impl Alarm {
    /// Stores the alarm under a new key, so that a server which is ringing an older one cannot delete it.
    pub async fn set(
        self,
        store: &dyn Store,
        time_ms: u64,
        durability: Durability,
    ) -> Result<StoredAlarm, StoreError> {
        self.set_as(&new_id(), store, time_ms, durability).await
    }

    /// Replaces any alarm with the same name and time.
    pub(crate) async fn set_as(
        self,
        name: &str,
        store: &dyn Store,
        time_ms: u64,
        durability: Durability,
    ) -> Result<StoredAlarm, StoreError> {
        let (key, json) = (format!("{time_ms:020}-{name}"), serde_json::to_vec(&self).ok());
        store.kv_put(KvWrite::new(ALARMS, &key, json), durability).await?;
        Ok(StoredAlarm { key, time_ms, alarm: Some(self) })
    }

    /// The next alarms after the one with this key, in order of time.
    pub async fn page(store: &dyn Store, after: Option<&str>) -> Result<Vec<StoredAlarm>, StoreError> {
        let read = |(key, json): (String, Vec<u8>)| StoredAlarm {
            time_ms: key.split('-').next().and_then(|time| time.parse().ok()).unwrap_or(0),
            alarm: serde_json::from_slice(&json).ok(),
            key,
        };
        Ok(store.kv_entries_lossy(ALARMS, "", after, ALARMS_A_PAGE).await?.into_iter().map(read).collect())
    }
}

impl StoredAlarm {
    pub async fn delete(&self, store: &dyn Store) -> Result<(), StoreError> {
        store.kv_put(KvWrite::new(ALARMS, &self.key, None), Durability::Process).await
    }
}
