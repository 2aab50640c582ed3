//! The `kv` import.

use serde::de::DeserializeOwned;
use tenon_access::{Effect, KvRequest};
use wasmtime::Result;

use super::Fallible;
use crate::bindings::kv;
use crate::instance_state::{InstanceState, halt};

impl InstanceState {
    /// Validates JSON text, and removes its white space and needless escapes.
    fn normalized(&mut self, json: Option<String>) -> Result<Option<String>> {
        json.map(|json| Ok(self.parse_json(&json)?.map_err(halt)?.to_string())).transpose()
    }

    async fn kv<T: DeserializeOwned>(&mut self, request: KvRequest, bytes: usize) -> Fallible<T> {
        let task = self.begin(Effect::Kv(request), bytes)?;
        Ok(match self.value(task).await? {
            Ok(value) => Ok(serde_json::from_value(value)?),
            Err(error) => Err(error),
        })
    }
}

fn length(text: &Option<String>) -> usize {
    text.as_ref().map_or(0, String::len)
}

impl kv::Host for InstanceState {
    async fn get(&mut self, key: String) -> Fallible<Option<String>> {
        let bytes = key.len();
        let value = self.kv(KvRequest::Get { key }, bytes).await?;
        self.usage.add_received(value.as_ref().map_or(0, length)).map_err(halt)?;
        Ok(value)
    }

    async fn set(&mut self, key: String, value: Option<String>) -> Fallible<()> {
        let bytes = key.len() + length(&value);
        let value = self.normalized(value)?;
        self.kv(KvRequest::Set { key, value }, bytes).await
    }

    async fn swap(&mut self, key: String, expected: Option<String>, value: Option<String>) -> Fallible<bool> {
        let bytes = key.len() + length(&expected) + length(&value);
        let (expected, value) = (self.normalized(expected)?, self.normalized(value)?);
        self.kv(KvRequest::Swap { key, expected, value }, bytes).await
    }

    async fn keys(&mut self, prefix: String, after: Option<String>) -> Fallible<Vec<String>> {
        let bytes = prefix.len() + length(&after);
        let keys = self.kv::<Vec<String>>(KvRequest::Keys { prefix, after }, bytes).await?;
        self.usage.add_received(keys.iter().flatten().map(String::len).sum()).map_err(halt)?;
        Ok(keys)
    }
}
