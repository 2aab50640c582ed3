//! The `tasks` and `host` imports, and the steps with which every import begins and finishes an effect.

use serde_json::Value;
use tenon_access::{Effect, FileContent, Reply};
use wasmtime::{Result, bail};

use super::Fallible;
use crate::bindings::{host, tasks};
use crate::instance_state::{InstanceState, halt};

impl InstanceState {
    pub(crate) fn begin(&mut self, effect: Effect, bytes: usize) -> Result<u32> {
        self.count_sent(bytes)?;
        self.tasks.start(&self.host, effect, self.usage.limits.open_effects).map_err(halt)
    }

    pub(super) async fn reply(&mut self, task: u32) -> Fallible<Reply> {
        let outcome = self.tasks.finish(task, &mut self.usage).await.map_err(halt)?;
        Ok(outcome.map_err(|fault| self.guest_error(fault)))
    }

    pub(super) async fn value(&mut self, task: u32) -> Fallible<Value> {
        Ok(match self.reply(task).await? {
            Ok(Reply::Value(value)) => Ok(value),
            Ok(_) => bail!("task {task} is a request, which only `http.finish` collects"),
            Err(error) => Err(error),
        })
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

    fn branch(&mut self, handle: String, state: String) -> Result<u32> {
        let bytes = handle.len() + state.len();
        let state = self.parse_json(&state)?.map_err(halt)?;
        self.begin(Effect::Branch { handle, state }, bytes)
    }

    async fn sign(&mut self, connection: String, data: Vec<u8>) -> Fallible<Vec<u8>> {
        let bytes = connection.len() + data.len();
        let task = self.begin(Effect::Sign { connection, data }, bytes)?;
        Ok(match self.value(task).await? {
            Ok(signature) => Ok(serde_json::from_value::<FileContent>(signature)?.content),
            Err(error) => Err(error),
        })
    }

    async fn finish(&mut self, task: u32) -> Fallible<String> {
        let json = self.value(task).await?.map(|value| value.to_string());
        self.usage.add_received(json.as_ref().map_or(0, String::len)).map_err(halt)?;
        Ok(json)
    }
}
