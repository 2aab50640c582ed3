//! Reads a PHP file by loading it in the sandbox. The host never interprets PHP.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_base::Fault;
use tenon_sandbox::{Sandbox, snapshot_key};

use super::{key_of, step, with_imports};
use crate::{Imports, compile_fault};

/// What a PHP file holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reflection {
    /// The file's class, or `None` if the file has statements.
    pub class: Option<PhpClass>,
    /// What the code uses and Tenon lacks, such as Eloquent.
    pub missing: Vec<Missing>,
}

/// A class as its callers see it. Pins and bundles hold it, so it is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhpClass {
    /// The full name, with no leading backslash.
    pub name: String,
    /// What the class is to Studio.
    pub kind: ClassKind,
    /// The name that a tool gives itself.
    pub tool_name: Option<String>,
    /// A tool's description.
    pub description: Option<String>,
    /// The JSON Schema of a tool's input, or of an output class. Other kinds have null.
    pub schema: Value,
}

/// What a class is to Studio.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassKind {
    /// A subclass of Neuron's `Tool`.
    Tool,
    /// A node executor, of either shape.
    Executor,
    /// Any other class with `__invoke`.
    Hook,
    /// An enum, or any other class with public properties.
    Output,
    /// Anything else, such as an abstract class.
    Other,
}

/// The first use of something that Tenon lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Missing {
    /// The line of the code, counted from 1.
    pub line: usize,
    /// What is missing.
    pub message: String,
    /// What to do in its place.
    pub help: String,
}

/// Loads `code` with nothing granted, and says what it holds. A tool's constructor runs, and statements do not.
pub fn reflect<'a>(code: &'a str, imports: &'a Imports) -> BoxFuture<'a, Result<Reflection, Fault>> {
    Box::pin(async move {
        let (sandbox, key) =
            (Sandbox::shared()?, snapshot_key(&key_of(json!(["reflect", code, imports.digest()]))?));
        let answer = match sandbox.cached_build(&key) {
            Some(answer) => answer,
            None => {
                let answer =
                    step(&with_imports(imports).await?, "reflect", json!({ "code": code }), &[]).await?;
                sandbox.cache_build(&key, &answer);
                answer
            }
        };
        serde_json::from_slice(&answer)
            .map_err(|cause| compile_fault(format!("the class cannot be read: {cause}")))
    })
}
