//! Files as values. A guest may read or pass on a file of its run only if it holds the file's key.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use tenon_access::{EffectFuture, EffectResult, Halt, Reply, StoredFileRequest};
use tenon_base::{Fault, block_in_place, fault, lock};
use tenon_graph::FileEntry;
use tenon_journal::{Attachment, EffectClass, EffectKind};
use tenon_link::{HttpTool, LinkedTool, ToolBody};

use super::GuestHost;
use crate::files::{FileMemory, not_stored};

#[derive(Default)]
pub(super) struct HeldFiles {
    /// The keys that the guest was handed, or has made. Those in its state are added when one is looked for.
    keys: HashSet<String>,
    has_searched_state: bool,
    /// The size of the smallest file that the guest has read.
    pub smallest_read: Option<usize>,
}

impl GuestHost {
    pub(super) fn stored_file(self: Arc<Self>, request: StoredFileRequest) -> EffectFuture {
        match request {
            StoredFileRequest::Read(entry) => self.read_file(&entry),
            StoredFileRequest::Store { name, mime_type, content } => {
                match block_in_place(|| Attachment::from_vec(&mime_type, &name, content)) {
                    Ok(file) => self.store_file(file),
                    Err(error) => refusal(fault!(InvalidInput, error.message())),
                }
            }
        }
    }

    /// The journal records only whether the read was allowed, since the key fixes the content.
    fn read_file(self: Arc<Self>, entry: &Value) -> EffectFuture {
        let Some(FileEntry { storage_key, name, .. }) = FileEntry::of(entry) else {
            return refusal(fault!(InvalidInput,
                "`files.read` takes a file entry, and was given {}", tenon_graph::abridged(&entry.to_string(), 80);
                "pass an object with `storage_key` and `mime_type`, such as the state at `attachments.0`"
            ));
        };
        let request = json!({ "action": "read", "storage_key": storage_key, "name": name });
        let begun = self.call.begin(EffectKind::StoredFile, EffectClass::Read, &request);
        Box::pin(async move {
            let run = &self.call.visit().run;
            let check = async {
                if !self.holds(&storage_key) {
                    return Ok(Err(self.not_handed(&format!("read the file `{name:.200}`"))));
                }
                let size = run.file_size(&storage_key).await?;
                Ok(size.map(|size| Reply::Value(json!({ "size": size }))).ok_or_else(|| not_stored(&name)))
            };
            let size = match begun?.local(check).await? {
                Ok(reply) => reply.into_value()["size"].as_u64().unwrap_or_default() as usize,
                Err(fault) => return Ok(Err(fault)),
            };
            if size > self.limits.memory_bytes {
                let limit = self.limits.memory_bytes >> 20;
                return Err(fault!(Memory, "`{name:.200}` is larger than {limit} MB"; "to allow more, raise `memory_mb`").into());
            }
            let mut memory = FileMemory::new(run);
            memory.grow(size)?;
            let content = run.read_file(&storage_key).await?.ok_or_else(|| not_stored(&name))?;
            let held = &mut *lock(&self.files);
            held.smallest_read = Some(held.smallest_read.unwrap_or(size).min(size));
            Ok(Ok(Reply::Bytes(content)))
        })
    }

    fn store_file(self: Arc<Self>, file: Attachment) -> EffectFuture {
        let entry = file.entry().clone();
        let request = json!({ "action": "store", "storage_key": entry.storage_key, "name": entry.name });
        let begun = self.call.begin(EffectKind::StoredFile, EffectClass::Read, &request);
        Box::pin(async move {
            let run = &self.call.visit().run;
            let store = async {
                let mut memory = FileMemory::new(run);
                memory.grow(Attachment::held_bytes(std::slice::from_ref(&file)))?;
                run.store_file(file).await.map(|()| Ok(Reply::Value(Value::Null)))
            };
            let stored = begun?.local(store).await?;
            lock(&self.files).keys.insert(entry.storage_key.clone());
            Ok(stored.map(|_| Reply::Value(json!(entry))))
        })
    }

    /// Notes the run's files that a value for the guest names.
    pub(crate) fn hand(&self, value: &(impl Serialize + ?Sized)) {
        let keys = self.files_named_in(value);
        if !keys.is_empty() {
            lock(&self.files).keys.extend(keys);
        }
    }

    /// Hands over the files in a tool's result. A model or a server can be made to repeat any key, so what
    /// they write hands over nothing.
    pub(super) fn handing(
        self: Arc<Self>,
        tool: Option<Arc<LinkedTool>>,
        call: impl Future<Output = Result<EffectResult, Halt>> + Send + 'static,
    ) -> EffectFuture {
        Box::pin(async move {
            let outcome = call.await;
            if let (Some(tool), Ok(Ok(Reply::Value(value)))) = (tool, &outcome) {
                match &tool.body {
                    ToolBody::Guest(_) | ToolBody::Node(..) => self.hand(value),
                    // Only whole entries count here, since the text may be a model's or a server's.
                    ToolBody::Mcp(_)
                    | ToolBody::Webhook(HttpTool::Operation(_), _)
                    | ToolBody::Workflow(_)
                    | ToolBody::WorkflowNode(..) => {
                        self.hand(&FileEntry::keys_in([value]));
                    }
                    _ => {}
                }
            }
            outcome
        })
    }

    /// Refuses a value from the guest that names a file which it does not hold. Otherwise it could have a
    /// guessed key handed back to it, or to another guest.
    pub(crate) fn check_passed(&self, value: &impl Serialize) -> Result<(), Fault> {
        match self.files_named_in(value).iter().all(|key| self.holds(key)) {
            true => Ok(()),
            false => Err(self.not_handed("pass on a file")),
        }
    }

    /// An entry in key-value data opens its file in any later run, so only a held one may go there.
    pub(super) fn check_kept(&self, json: Option<&str>) -> Result<(), Fault> {
        match keys_in_json(json).iter().all(|key| self.holds(key)) {
            true => Ok(()),
            false => Err(self.not_handed("keep a file in `kv`")),
        }
    }

    /// Adds the files in a value of the guest's key-value data to the run.
    pub(super) fn hand_kept(&self, json: Option<&str>) {
        for key in keys_in_json(json) {
            self.call.visit().run.add_file(&key);
            lock(&self.files).keys.insert(key);
        }
    }

    fn holds(&self, key: &str) -> bool {
        let must_search = {
            let held = &mut *lock(&self.files);
            !held.keys.contains(key) && !std::mem::replace(&mut held.has_searched_state, true)
        };
        if must_search {
            self.hand(&self.access().readable(&self.view.initial).visible());
        }
        lock(&self.files).keys.contains(key)
    }

    /// Most runs have no files, and then this does no work.
    fn files_named_in(&self, value: &(impl Serialize + ?Sized)) -> Vec<String> {
        let files = &self.call.visit().run.files;
        if lock(files).is_empty() {
            return Vec::new();
        }
        let json = serde_json::to_vec(value).expect("keys are text");
        lock(files).named_in(&json)
    }

    fn not_handed(&self, action: &str) -> Fault {
        fault!(Denied,
            "`{}` may not {action}, since it was not handed that file", self.component.name;
            "pass the file's entry in its input, or let it read the state that holds the entry"
        )
    }
}

fn keys_in_json(json: Option<&str>) -> Vec<String> {
    let parsed =
        json.filter(|json| json.contains("storage_key")).and_then(|json| serde_json::from_str(json).ok());
    FileEntry::keys_in(&parsed)
}

pub(super) fn refusal(fault: Fault) -> EffectFuture {
    Box::pin(std::future::ready(Ok(Err(fault))))
}
