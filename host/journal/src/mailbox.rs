//! A mailbox holds the events of one name and key, and the pauses that wait for them. It is key-value data, and a
//! stored format.
//!
//! A sender stores its event and then looks for waiters. A run stores its waiter and then looks for events. So one
//! of them always sees the other.
//!
//! Any number of processes may deliver at once, or die part way. A compare-and-swap fixes an event's recipients,
//! and each recipient's journal then says for good whether it took the event. Everyone therefore reaches the same
//! result: the event is spent if a recipient took it, and is otherwise offered anew.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Result, StoreError, digest, new_id, refused};
use tenon_store::{Durability, KvWrite, Status, Store};

use crate::{Alarm, StoredAlarm, now_us};

/// Each event's record, by its id.
const EVENTS: &str = "events";
/// The ids of the events that are not spent, under `ADDRESS/TIME-ID`.
const QUEUES: &str = "event-queues";
/// Each waiter, under `ADDRESS/TIME-DIGEST`.
const WAITERS: &str = "event-waiters";

const MAX_NAME_BYTES: usize = 1024;
const MAX_UNCLAIMED: usize = 1000;
const PAGE: usize = 500;
/// An event may be large.
const EVENTS_A_PAGE: usize = 8;
/// How long a process has to deliver an event before a server assumes that the process has died.
const DELIVERY_MS: u64 = 3000;

/// The event that a pause waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventAddress {
    /// The event's name.
    pub name: String,
    /// What the event is about, such as an order's number.
    pub key: String,
    /// The profile under which the event must be sent. It is empty if the run has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub profile: String,
}

/// An event as its recipients get it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentEvent {
    /// The journal of a run that takes the event keeps this as the answer's token.
    pub id: String,
    /// The digest of the event's address.
    pub mailbox: String,
    pub data: Value,
    pub sent_us: u64,
    /// A wait that begins after this time does not get the event.
    pub expires_us: u64,
}

/// A pause that waits for an event.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waiter {
    pub run_id: String,
    pub pause: String,
    pub since_us: u64,
}

/// How a sender knows an event that it may send again.
pub struct Receipt {
    pub id: String,
    /// Until when a repeat is recognised.
    pub until_us: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct MailboxRecord {
    /// `None` once the event is spent, and only its receipt is left.
    event: Option<SentEvent>,
    recipients: Vec<Waiter>,
    receipt_until_us: Option<u64>,
}

/// An event, with the waiters that must be offered it before it is settled.
pub struct Delivery {
    pub event: SentEvent,
    pub recipients: Vec<Waiter>,
    stored: Stored,
}

/// A record as it was read, for the compare-and-swap that replaces it.
struct Stored {
    queue_key: String,
    id: String,
    json: Vec<u8>,
    receipt_until_us: Option<u64>,
}

pub struct Mailbox<'a> {
    store: &'a dyn Store,
    address: String,
}

impl EventAddress {
    /// Refuses an empty name or key, under which unrelated runs would meet.
    pub fn new(name: String, key: String, profile: Option<&str>) -> Result<Self> {
        for (what, text) in [("name", &name), ("key", &key)] {
            if text.is_empty() || text.len() > MAX_NAME_BYTES {
                return Err(refused!(Invalid,
                    "the event's {what} has {} bytes", text.len(); "give one of 1 to {MAX_NAME_BYTES} bytes"
                ));
            }
        }
        Ok(Self { name, key, profile: profile.unwrap_or_default().to_owned() })
    }

    pub(crate) fn digest(&self) -> String {
        digest([json_of(&(&self.name, &self.key)), self.profile.clone().into()].concat())[..32].to_owned()
    }
}

impl<'a> Mailbox<'a> {
    pub fn of(store: &'a dyn Store, address: &EventAddress) -> Self {
        Self::at(store, address.digest())
    }

    /// The mailbox that an [`Alarm::Mailbox`] names.
    pub fn at(store: &'a dyn Store, address: String) -> Self {
        Self { store, address }
    }

    /// Stores an event, and returns whether it is a repeat. Call [`Mailbox::guard`] before acknowledging it.
    pub async fn post(&self, data: Value, ttl_us: u64, receipt: Option<Receipt>) -> Result<bool> {
        let id = receipt.as_ref().map_or_else(new_id, |it| digest(json_of(&(&self.address, &it.id))));
        let queued = self.store.kv_keys(QUEUES, &self.prefix(), None, MAX_UNCLAIMED).await?.len();
        if queued == MAX_UNCLAIMED && self.store.kv_get_lossy(EVENTS, &id).await?.is_none() {
            return Err(refused!(Quota,
                "{MAX_UNCLAIMED} events with this name and key are unclaimed"; "wait until runs take them, or they expire"
            ));
        }
        let (sent_us, mailbox) = (now_us(), self.address.clone());
        let event = Some(SentEvent { id: id.clone(), mailbox, data, sent_us, expires_us: sent_us + ttl_us });
        let expected = receipt.is_some().then_some(None);
        let record =
            MailboxRecord { event, recipients: Vec::new(), receipt_until_us: receipt.map(|it| it.until_us) };
        let is_new =
            self.swap(KvWrite { expected, ..KvWrite::new(EVENTS, &id, Some(json_of(&record))) }).await?;
        // The first sender may have died before it queued the event.
        let event = if is_new { record.event } else { self.read(&id).await?.and_then(|(it, _)| it.event) };
        if let Some(SentEvent { sent_us, .. }) = event {
            self.put(QUEUES, &format!("{}{sent_us:020}-{id}", self.prefix()), Some(Vec::new())).await?;
        }
        Ok(!is_new)
    }

    /// Has a server deliver the mailbox's events soon, unless the caller does so and deletes the alarm.
    pub async fn guard(&self, durability: Durability) -> Result<StoredAlarm, StoreError> {
        Alarm::Mailbox(self.address.clone()).set(self.store, now_us() / 1000 + DELIVERY_MS, durability).await
    }

    /// Lists a pause that its run's stored journal already holds, and returns whether any event is here.
    pub async fn add_waiter(&self, waiter: &Waiter) -> Result<bool, StoreError> {
        self.put(WAITERS, &self.key_of(waiter), Some(json_of(waiter))).await?;
        Ok(!self.store.kv_keys(QUEUES, &self.prefix(), None, 1).await?.is_empty())
    }

    /// Returns the oldest event, if it has recipients. Otherwise an alarm is set for its expiry. Expired
    /// events are dropped on the way.
    pub async fn next_delivery(&self) -> Result<Option<Delivery>, StoreError> {
        while let Some((event, recipients, stored)) = self.oldest().await? {
            if !recipients.is_empty() {
                return Ok(Some(Delivery { event, recipients, stored }));
            }
            let recipients = self.recipients_of(&event).await?;
            if recipients.is_empty() {
                if now_us() <= event.expires_us {
                    let (alarm, time_ms) =
                        (Alarm::Mailbox(self.address.clone()), event.expires_us / 1000 + 1);
                    alarm.set_as(&self.address, self.store, time_ms, Durability::Process).await?;
                    break;
                }
                self.spend(&stored, false).await?;
            } else if let Some(json) = self.assign(&stored, &event, &recipients).await? {
                return Ok(Some(Delivery { event, recipients, stored: Stored { json, ..stored } }));
            }
        }
        Ok(None)
    }

    /// Ends a delivery, once the pause of every recipient is closed in its stored journal.
    pub async fn settle(&self, delivery: Delivery, was_taken: bool) -> Result<(), StoreError> {
        for waiter in &delivery.recipients {
            self.put(WAITERS, &self.key_of(waiter), None).await?;
        }
        match was_taken {
            true => self.spend(&delivery.stored, true).await,
            false => self.assign(&delivery.stored, &delivery.event, &[]).await.map(drop),
        }
    }

    /// Deletes old receipts, expired events, and the waiters of runs that have ended for good.
    pub async fn sweep(store: &dyn Store) -> Result<(), StoreError> {
        for (scope, size) in [(WAITERS, PAGE), (EVENTS, EVENTS_A_PAGE)] {
            let mut pages = store.kv_pages(scope, "", size);
            while let Some(page) = pages.next().await? {
                for (key, json) in page {
                    if is_garbage(store, scope, &json).await? {
                        store.kv_put(KvWrite::new(scope, &key, None), Durability::Process).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Every pause that was waiting when the event was sent, or else the first to begin waiting in time.
    async fn recipients_of(&self, event: &SentEvent) -> Result<Vec<Waiter>, StoreError> {
        let (mut recipients, mut pages) = (Vec::new(), self.store.kv_pages(WAITERS, &self.prefix(), PAGE));
        while let Some(page) = pages.next().await? {
            for waiter in page.iter().filter_map(|(_, json)| serde_json::from_slice::<Waiter>(json).ok()) {
                if waiter.since_us > event.sent_us {
                    let is_first = recipients.is_empty() && waiter.since_us <= event.expires_us;
                    recipients.extend(is_first.then_some(waiter));
                    return Ok(recipients);
                }
                recipients.push(waiter);
            }
        }
        Ok(recipients)
    }

    async fn oldest(&self) -> Result<Option<(SentEvent, Vec<Waiter>, Stored)>, StoreError> {
        while let Some(queue_key) = self.store.kv_keys(QUEUES, &self.prefix(), None, 1).await?.pop() {
            let id = queue_key.split_once('-').map_or("", |(_, id)| id).to_owned();
            if let Some((MailboxRecord { event: Some(event), recipients, receipt_until_us }, json)) =
                self.read(&id).await?
            {
                return Ok(Some((event, recipients, Stored { queue_key, id, json, receipt_until_us })));
            }
            self.put(QUEUES, &queue_key, None).await?;
        }
        Ok(None)
    }

    /// Returns the new record, or `None` if another process has changed the old one.
    async fn assign(
        &self,
        stored: &Stored,
        event: &SentEvent,
        recipients: &[Waiter],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let (event, recipients) = (Some(event.clone()), recipients.to_vec());
        let json = json_of(&MailboxRecord { event, recipients, receipt_until_us: stored.receipt_until_us });
        Ok(self.swap(stored.replacement(Some(json.clone()))).await?.then_some(json))
    }

    /// Nobody reassigns an event that was taken, so only one that has expired needs a compare-and-swap.
    async fn spend(&self, stored: &Stored, was_taken: bool) -> Result<(), StoreError> {
        let receipt = |until| {
            json_of(&MailboxRecord { event: None, recipients: Vec::new(), receipt_until_us: Some(until) })
        };
        let mut write = stored.replacement(stored.receipt_until_us.map(receipt));
        write.expected.take_if(|_| was_taken);
        if self.swap(write).await? {
            self.put(QUEUES, &stored.queue_key, None).await?;
        }
        Ok(())
    }

    /// A damaged record reads as absent. The store logs the damage.
    async fn read(&self, id: &str) -> Result<Option<(MailboxRecord, Vec<u8>)>, StoreError> {
        let json = self.store.kv_get_lossy(EVENTS, id).await?;
        Ok(json.and_then(|json| Some((serde_json::from_slice(&json).ok()?, json))))
    }

    async fn swap(&self, write: KvWrite) -> Result<bool, StoreError> {
        match self.store.kv_put(write, Durability::Process).await {
            Err(StoreError::KvConflict) => Ok(false),
            written => written.map(|()| true),
        }
    }

    async fn put(&self, scope: &str, key: &str, value: Option<Vec<u8>>) -> Result<(), StoreError> {
        self.store.kv_put(KvWrite::new(scope, key, value), Durability::Process).await
    }

    fn prefix(&self) -> String {
        format!("{}/", self.address)
    }

    fn key_of(&self, Waiter { run_id, pause, since_us }: &Waiter) -> String {
        format!("{}{since_us:020}-{:.16}", self.prefix(), digest(json_of(&(run_id, pause))))
    }
}

impl Stored {
    fn replacement(&self, value: Option<Vec<u8>>) -> KvWrite {
        KvWrite { expected: Some(Some(self.json.clone())), ..KvWrite::new(EVENTS, &self.id, value) }
    }
}

async fn is_garbage(store: &dyn Store, scope: &str, json: &[u8]) -> Result<bool, StoreError> {
    if scope == WAITERS {
        let Ok(Waiter { run_id, .. }) = serde_json::from_slice(json) else { return Ok(true) };
        let run = store.summary(&run_id).await?;
        return Ok(run.is_none_or(|run| matches!(run.status, Status::Completed | Status::Cancelled)));
    }
    let Ok(MailboxRecord { event, receipt_until_us, .. }) = serde_json::from_slice(json) else {
        return Ok(true);
    };
    if let Some(event) = &event
        && !store.kv_keys(WAITERS, &event.mailbox, None, 1).await?.is_empty()
    {
        return Ok(false);
    }
    Ok(event.map(|event| event.expires_us).max(receipt_until_us) < Some(now_us()))
}

fn json_of(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("keys are text")
}
