//! Key-value effects.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tenon_access::{EffectFuture, EffectResult, Halt, KvRequest, Reply};
use tenon_base::{Fault, StoreError, fault, lock};
use tenon_graph::is_same_value;
use tenon_journal::{EffectClass, EffectKind};
use tenon_link::config::KvLimit;
use tenon_store::KvWrite;

use super::GuestHost;
use crate::Run;
use crate::call::PendingEffect;

const MAX_KEY_BYTES: usize = 1024;
const KEYS_PER_PAGE: usize = 1000;

impl GuestHost {
    pub(super) fn kv(
        self: Arc<Self>,
        scope: String,
        limit: Option<KvLimit>,
        request: KvRequest,
    ) -> EffectFuture {
        let is_write = matches!(request, KvRequest::Set { .. } | KvRequest::Swap { .. });
        let begun = self.call.begin(
            EffectKind::Kv,
            if is_write { EffectClass::Idempotent } else { EffectClass::Read },
            &request,
        );
        let run = self.call.visit().run.clone();
        Box::pin(async move {
            let bytes = |text: Option<String>| text.map(String::into_bytes);
            let write = |key: String, expected, value: Option<String>| {
                self.check_kept(value.as_deref())?;
                check_key(&key).map(|()| KvWrite { scope: scope.clone(), key, expected, value: bytes(value) })
            };
            let read = |request| {
                let (reader, scope) = (run.clone(), scope.clone());
                // A guest may catch the fault of a damaged value, and then replace it.
                run.read_store(move |_| look_up(reader, scope, request)).map(|read| match read {
                    Err(Halt::Failed(fault)) => Ok(Err(fault)),
                    read => read,
                })
            };
            match request {
                KvRequest::Set { key, value } => {
                    store_within(limit, &run, begun?, write(key, None, value), [Value::Null, Value::Null])
                        .await
                }
                KvRequest::Swap { key, mut expected, value } => {
                    let begun = begun?;
                    // The store compares bytes, so `expected` takes the stored spelling of an equal value.
                    if let Some(text) = expected.as_mut().filter(|_| begun.is_due())
                        && let Ok(Reply::Value(Value::String(stored))) =
                            read(KvRequest::Get { key: key.clone() }).await?
                        && is_respelling(&stored, text)
                    {
                        *text = stored;
                    }
                    let write = write(key, Some(bytes(expected)), value);
                    store_within(limit, &run, begun, write, [true.into(), false.into()]).await
                }
                request => {
                    let outcome = begun?.local(read(request)).await?;
                    if let Ok(Reply::Value(value)) = &outcome {
                        self.hand_kept(value.as_str());
                    }
                    Ok(outcome)
                }
            }
        })
    }
}

/// A trial sees its own writes over the real data.
async fn look_up(run: Arc<Run>, scope: String, request: KvRequest) -> Result<EffectResult, StoreError> {
    let (store, trial) = (&run.environment.store, run.trial_writes.as_deref());
    let value = match request {
        KvRequest::Get { key } if check_key(&key).is_ok() => {
            let mut value = store.kv_get(&scope, &key).await?;
            if let Some(writes) = trial {
                value = lock(writes).value(&scope, &key, value);
            }
            json!(value.as_deref().map(String::from_utf8_lossy))
        }
        KvRequest::Keys { prefix, after }
            if [&prefix].into_iter().chain(&after).all(|key| check_key(key).is_ok()) =>
        {
            let limit = KEYS_PER_PAGE + trial.map_or(0, |writes| lock(writes).count(&scope));
            let mut keys = store.kv_keys(&scope, &prefix, after.as_deref(), limit).await?;
            if let Some(writes) = trial {
                keys = lock(writes).keys(&scope, &prefix, after.as_deref(), keys);
                keys.truncate(KEYS_PER_PAGE);
            }
            keys.into()
        }
        _ => return Ok(Err(long_key())),
    };
    Ok(Ok(Reply::Value(value)))
}

/// [`PendingEffect::stored`], if the write keeps the data within `limit`.
async fn store_within(
    limit: Option<KvLimit>,
    run: &Arc<Run>,
    begun: PendingEffect,
    write: Result<KvWrite, Fault>,
    results: [Value; 2],
) -> Result<EffectResult, Halt> {
    let (limit, write, run) = match (limit, write) {
        (Some(limit), Ok(write)) if begun.is_due() && run.trial_writes.is_none() => {
            (limit, write, run.clone())
        }
        (_, write) => return begun.stored(write, results).await,
    };
    // The write has its own task, so that a guest which never awaits it cannot block other writers.
    let storing = tokio::spawn(async move {
        let waiter = run.begin_store_wait();
        let charged =
            run.retrying(|| run.environment.kv.charge(&*run.environment.store, &write, limit)).await;
        drop(waiter);
        let charge = match charged.map_err(|error| run.stop_for(error))? {
            Ok(charge) => charge,
            Err(refusal) => return begun.stored(Err(refusal), results).await,
        };
        let success = Ok(Reply::Value(results[0].clone()));
        let outcome = begun.stored(Ok(write), results).await?;
        if outcome == success {
            charge.pay();
        }
        Ok(outcome)
    });
    storing.await.unwrap_or(Err(Halt::Suspended))
}

/// Whether two texts differ, but only in the order of keys or in how numbers are written.
fn is_respelling(stored: &str, expected: &str) -> bool {
    let parsed = |json: &str| serde_json::from_str::<Value>(json).ok();
    stored != expected
        && parsed(stored).zip(parsed(expected)).is_some_and(|(left, right)| is_same_value(&left, &right))
}

fn check_key(key: &str) -> Result<(), Fault> {
    if key.len() <= MAX_KEY_BYTES { Ok(()) } else { Err(long_key()) }
}

fn long_key() -> Fault {
    fault!(InvalidInput, "a key may have at most {MAX_KEY_BYTES} bytes"; "use its digest")
}
