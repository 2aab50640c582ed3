//! The imports that become effects: `kv`, `tasks`, `http` and `host`.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_access::{Effect, HttpRequest, Reply};
use wasmtime::{Result, bail};

use crate::bindings::{host, http, kv, tasks, types};
use crate::instance_state::{InstanceState, halt};

type Fallible<T> = Result<Result<T, types::Error>>;

impl InstanceState {
    pub(crate) fn begin(&mut self, effect: Effect, bytes: usize) -> Result<u32> {
        self.count_sent(bytes)?;
        self.tasks.start(&self.host, effect).map_err(halt)
    }

    pub(crate) fn begin_request(&mut self, request: HttpRequest) -> Result<u32> {
        let HttpRequest { method, url, headers, body } = &request;
        let header_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len() + 48).sum();
        let bytes = method.len() + url.len() + header_bytes + body.len();
        self.begin(Effect::Http(request), bytes)
    }

    /// Validates JSON text, and removes its white space and needless escapes.
    fn normalized(&mut self, json: Option<String>) -> Result<Option<String>> {
        json.map(|json| Ok(self.parse_json(&json)?.map_err(halt)?.to_string())).transpose()
    }

    async fn reply(&mut self, task: u32) -> Fallible<Reply> {
        let outcome = self.tasks.finish(task, &mut self.usage).await.map_err(halt)?;
        Ok(outcome.map_err(|fault| self.guest_error(fault)))
    }

    async fn value(&mut self, task: u32) -> Fallible<Value> {
        Ok(match self.reply(task).await? {
            Ok(Reply::Value(value)) => Ok(value),
            Ok(Reply::Http(_)) => bail!("task {task} is a request, which only `http.finish` collects"),
            Err(error) => Err(error),
        })
    }

    async fn perform<T: DeserializeOwned>(&mut self, effect: Effect, bytes: usize) -> Fallible<T> {
        let task = self.begin(effect, bytes)?;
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
        let value = self.perform(Effect::KvGet { key }, bytes).await?;
        self.usage.add_received(value.as_ref().map_or(0, length)).map_err(halt)?;
        Ok(value)
    }

    async fn set(&mut self, key: String, value: Option<String>) -> Fallible<()> {
        let bytes = key.len() + length(&value);
        let value = self.normalized(value)?;
        self.perform(Effect::KvSet { key, value }, bytes).await
    }

    async fn swap(&mut self, key: String, expected: Option<String>, value: Option<String>) -> Fallible<bool> {
        let bytes = key.len() + length(&expected) + length(&value);
        let (expected, value) = (self.normalized(expected)?, self.normalized(value)?);
        self.perform(Effect::KvSwap { key, expected, value }, bytes).await
    }

    async fn keys(&mut self, prefix: String, after: Option<String>) -> Fallible<Vec<String>> {
        let bytes = prefix.len() + length(&after);
        let keys = self.perform::<Vec<String>>(Effect::KvKeys { prefix, after }, bytes).await?;
        self.usage.add_received(keys.iter().flatten().map(String::len).sum()).map_err(halt)?;
        Ok(keys)
    }
}

impl tasks::Host for InstanceState {
    fn sleep(&mut self, milliseconds: u64) -> Result<u32> {
        self.begin(Effect::Sleep { milliseconds }, 0)
    }

    async fn next(&mut self) -> Result<Option<u32>> {
        self.tasks.next(&*self.host, &mut self.usage).await.map_err(halt)
    }

    async fn wait(&mut self, task: u32) -> Result<()> {
        self.tasks.wait(task, &mut self.usage).await.map_err(halt)
    }

    fn forget(&mut self, task: u32) -> Result<()> {
        self.tasks.close(task).map(drop).map_err(halt)
    }
}

impl http::Host for InstanceState {
    fn start(&mut self, http::Request { method, url, headers, body }: http::Request) -> Result<u32> {
        self.begin_request(HttpRequest { method, url, headers, body })
    }

    async fn finish(&mut self, task: u32) -> Fallible<http::Response> {
        Ok(match self.reply(task).await? {
            Ok(Reply::Http(got)) => {
                Ok(http::Response { status: got.status, url: got.url, headers: got.headers, body: got.body })
            }
            Ok(Reply::Value(_)) => bail!("task {task} is not a request, so `http.finish` cannot collect it"),
            Err(error) => Err(error),
        })
    }
}

impl host::Host for InstanceState {
    fn ask(&mut self, prompt: String) -> Result<u32> {
        let bytes = prompt.len();
        self.begin(Effect::Ask { prompt }, bytes)
    }

    fn model(&mut self, request: String) -> Result<u32> {
        let (bytes, request) = (request.len(), self.parse_json(&request)?.map_err(halt)?);
        self.begin(Effect::Model { request }, bytes)
    }

    fn tool(&mut self, name: String, input: String) -> Result<u32> {
        let bytes = name.len() + input.len();
        let input = self.parse_json(&input)?.map_err(halt)?;
        self.begin(Effect::Tool { name, input }, bytes)
    }

    async fn finish(&mut self, task: u32) -> Fallible<String> {
        let json = self.value(task).await?.map(|value| value.to_string());
        self.usage.add_received(json.as_ref().map_or(0, String::len)).map_err(halt)?;
        Ok(json)
    }
}
