//! The `files` import: files as values, and the granted folders for guests that have no WASI.

use tenon_access::{Effect, FileAction, FileContent, FileError, Reply, StoredFileRequest};
use tenon_base::{Fault, fault};
use wasmtime::{Result, bail};

use super::Fallible;
use crate::bindings::{files, types};
use crate::instance_state::{InstanceState, halt};

impl files::Host for InstanceState {
    async fn read(&mut self, entry: String) -> Fallible<Vec<u8>> {
        let request = StoredFileRequest::Read(self.parse_json(&entry)?.map_err(halt)?);
        let task = self.begin(Effect::StoredFile(request), entry.len())?;
        Ok(match self.reply(task).await? {
            Ok(Reply::Bytes(content)) => Ok(content),
            Ok(_) => bail!("the host gave no content for a file"),
            Err(error) => Err(error),
        })
    }

    async fn store(&mut self, name: String, mime_type: String, content: Vec<u8>) -> Fallible<String> {
        let bytes = name.len() + mime_type.len() + content.len();
        let task =
            self.begin(Effect::StoredFile(StoredFileRequest::Store { name, mime_type, content }), bytes)?;
        Ok(self.value(task).await?.map(|entry| entry.to_string()))
    }

    async fn fs(&mut self, action: String, path: String, argument: Vec<u8>) -> Fallible<Vec<u8>> {
        let outcome = match file_action(&action, argument) {
            // Libraries often probe for files, and a guest without folders should not need a run for that.
            Ok(action) if !self.host.has_files() => Err(without_folders(&action, &path)),
            Ok(action) => self.perform_in_folder(&path, action).await?,
            Err(fault) => Err(fault),
        };
        Ok(outcome.map_err(|fault| match FileError::of(&fault) {
            Some(_) => {
                let kind = fault.to_string();
                types::Error { message: format!("{}: {path}", kind.replace('_', " ")), kind }
            }
            None => self.guest_error(fault),
        }))
    }
}

impl InstanceState {
    async fn perform_in_folder(&mut self, path: &str, action: FileAction) -> Result<Result<Vec<u8>, Fault>> {
        if matches!(action, FileAction::Write(_) | FileAction::Append(_))
            && let Err(fault) = self.file_effect(path.into(), FileAction::Create { exclusive: false }).await?
        {
            return Ok(Err(fault));
        }
        let (is_read, is_query) = (action == FileAction::Read, action.is_safe());
        let result = match self.file_effect(path.into(), action).await? {
            Ok(value) if is_read => serde_json::from_value::<FileContent>(value)?.content,
            Ok(value) if is_query => value.to_string().into_bytes(),
            Ok(_) => Vec::new(),
            Err(fault) => return Ok(Err(fault)),
        };
        self.usage.add_received(result.len()).map_err(halt)?;
        Ok(Ok(result))
    }
}

fn file_action(name: &str, content: Vec<u8>) -> Result<FileAction, Fault> {
    Ok(match name {
        "read" => FileAction::Read,
        "write" => FileAction::Write(FileContent { content }),
        "append" => FileAction::Append(FileContent { content }),
        "create" => FileAction::Create { exclusive: true },
        "stat" => FileAction::Stat,
        "list" => FileAction::List,
        "mkdir" => FileAction::MakeFolder,
        "remove" => FileAction::Remove { folder: false },
        "rmdir" => FileAction::Remove { folder: true },
        "rename" => FileAction::Rename { to: String::from_utf8_lossy(&content).as_ref().into() },
        _ => return Err(fault!(InvalidInput, "there is no file action `{name:.80}`")),
    })
}

fn without_folders(action: &FileAction, path: &str) -> Fault {
    if *action == FileAction::Stat {
        return FileError::NotFound.fault();
    }
    fault!(Denied,
        "it may not use {:?}, since it is granted no folder", tenon_graph::abridged(path, 200);
        "to allow that, add `dirs = [\"FOLDER\"]` to its grant in tenon.toml"
    )
}
