//! Asking a person, a model or another tool, and running branches.
//!
//! Each function that waits has a `start_` twin that returns at once, so that several can overlap.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::imports::host;
use crate::{Error, Pending, json_text};

/// Pauses the run until a person answers. The call then runs again from its start.
pub fn ask(prompt: &str) -> Result<String, Error> {
    start_ask(prompt).wait()
}

/// Calls a model, under the `model` grant.
pub fn model<T: DeserializeOwned>(request: &impl Serialize) -> Result<T, Error> {
    start_model(request)?.wait()
}

/// Calls a tool that the `tools` grant names.
pub fn tool<T: DeserializeOwned>(name: &str, input: &impl Serialize) -> Result<T, Error> {
    start_tool(name, input)?.wait()
}

/// In a node, runs the path behind `handle` on a private copy of the state, with the keys of `state` over it.
/// The result is what the path wrote.
pub fn branch<T: DeserializeOwned>(handle: &str, state: &impl Serialize) -> Result<T, Error> {
    start_branch(handle, state)?.wait()
}

/// Signs data with the key of a connection that the `sign` grant names.
pub fn sign(connection: &str, data: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    Ok(host::sign(connection, data.as_ref())?)
}

/// Starts [`ask`].
pub fn start_ask(prompt: &str) -> Pending<String> {
    Pending::new(host::ask(prompt), |task| json_text::decode(&host::finish(task)?, "the person's answer"))
}

/// Starts [`model`].
pub fn start_model<T: DeserializeOwned>(request: &impl Serialize) -> Result<Pending<T>, Error> {
    let task = host::model(&json_text::encode(request)?);
    Ok(Pending::new(task, |task| json_text::decode(&host::finish(task)?, "the model's reply")))
}

/// Starts [`tool`].
pub fn start_tool<T: DeserializeOwned>(name: &str, input: &impl Serialize) -> Result<Pending<T>, Error> {
    let task = host::tool(name, &json_text::encode(input)?);
    Ok(Pending::new(task, |task| json_text::decode(&host::finish(task)?, "the tool's result")))
}

/// Starts [`branch`]. A branch that is still open when the node returns is cancelled.
pub fn start_branch<T: DeserializeOwned>(handle: &str, state: &impl Serialize) -> Result<Pending<T>, Error> {
    let task = host::branch(handle, &json_text::encode(state)?);
    Ok(Pending::new(task, |task| json_text::decode(&host::finish(task)?, "the branch's result")))
}
