//! Lists the operations of a whole description.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tenon_base::{Fault, fault};
use tenon_graph::text_of;

use crate::reader::OperationReader;
use crate::routes::Routes;
use crate::{Operation, references};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const MAX_OPERATIONS: usize = 20_000;
/// References are copied into each operation, so a small file can stand for much more.
const MAX_TOTAL_BYTES: usize = 64 << 20;
const MAX_ID_CHARS: usize = 200;

/// The operations of a description, by id. Its JSON form is quick to read again.
#[derive(Serialize, Deserialize)]
pub struct Description(BTreeMap<String, Listed>);

/// An operation that is parsed only when it is needed, or the reason why it cannot be used.
#[derive(Serialize, Deserialize)]
pub struct Listed(Result<Box<RawValue>, String>);

impl Description {
    /// Fails only if the whole file is unusable.
    pub fn read(root: &Value) -> Result<Self, Fault> {
        check_version(root)?;
        let (mut operations, mut bytes) = (BTreeMap::new(), 0);
        let paths = root["paths"].as_object().into_iter().flatten();
        let paths = paths.filter(|(path, _)| !path.starts_with("x-"));
        let routes = Routes::new(paths.clone().flat_map(|(path, item)| {
            let item = references::resolve(root, item).unwrap_or(item);
            METHODS.into_iter().filter(|method| item.get(method).is_some()).map(|method| (method, &**path))
        }));
        for (path, item) in paths {
            let item = match references::resolve(root, item) {
                Ok(item) => item,
                Err(cause) => {
                    operations.entry(derived_id("any", path)).or_insert(Listed(Err(cause)));
                    continue;
                }
            };
            for (method, operation) in METHODS.iter().filter_map(|method| Some((*method, item.get(method)?)))
            {
                let mut id = declared_id(operation).unwrap_or_else(|| derived_id(method, path));
                let read = if operations.contains_key(&id) {
                    let cause = format!("an earlier operation has the id `{id}`");
                    id = format!("{id}.{}", derived_id(method, path));
                    Err(cause)
                } else {
                    OperationReader { root, routes: &routes, path, item, method, operation }.read()
                };
                let read = read.map(|operation| to_raw_value(&operation).expect("keys are text"));
                bytes += read.as_ref().map_or(0, |json| json.get().len());
                operations.entry(id).or_insert(Listed(read));
                if operations.len() > MAX_OPERATIONS || bytes > MAX_TOTAL_BYTES {
                    return Err(fault!(Config,
                        "it has more than {MAX_OPERATIONS} operations, or their schemas exceed {} MB",
                        MAX_TOTAL_BYTES >> 20;
                        "remove the paths that you do not need"
                    ));
                }
            }
        }
        if operations.is_empty() {
            return Err(fault!(Config, "it has no operations"; "describe them under `paths`"));
        }
        Ok(Self(operations))
    }

    /// The operations in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Listed)> {
        self.0.iter().map(|(id, listed)| (id.as_str(), listed))
    }

    /// The operation with this id.
    pub fn get(&self, id: &str) -> Option<&Listed> {
        self.0.get(id)
    }
}

impl Listed {
    /// The operation, or why it cannot be used.
    pub fn operation(&self) -> Result<Operation, String> {
        serde_json::from_str(self.0.as_ref()?.get()).map_err(|cause| cause.to_string())
    }

    /// Why the operation cannot be used, if it cannot.
    pub fn obstacle(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }
}

fn check_version(root: &Value) -> Result<(), Fault> {
    let version = root["openapi"].to_string();
    match version.trim_matches('"').split('.').collect::<Vec<_>>()[..] {
        ["3", "0" | "1", ..] => Ok(()),
        _ if root.get("swagger").is_some() => {
            Err(fault!(Config, "it is Swagger 2"; "convert it to OpenAPI 3, as with npm's swagger2openapi"))
        }
        _ => {
            Err(fault!(Config, "its `openapi` is {version:.40}"; "give a description in OpenAPI 3.0 or 3.1"))
        }
    }
}

/// An id goes into refs and terminals, so its other characters become `_`.
fn declared_id(operation: &Value) -> Option<String> {
    let plain = |c: char| if c.is_alphanumeric() || "-./".contains(c) { c } else { '_' };
    let id: String =
        text_of(&operation["operationId"]).trim().chars().map(plain).take(MAX_ID_CHARS).collect();
    (!id.is_empty()).then_some(id)
}

/// `GET /pets/{id}` gives `get_pets_id`.
fn derived_id(method: &str, path: &str) -> String {
    let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let id = [method].into_iter().chain(words).collect::<Vec<_>>().join("_");
    id.chars().take(MAX_ID_CHARS).collect()
}
