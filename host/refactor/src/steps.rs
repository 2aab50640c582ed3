//! The changes that a refactoring is made of. Each can be reversed, and repeating one does no harm.

use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use tenon_base::{Error, Result, block_in_place, refused};
use tenon_link::read_text;
use tenon_project::Project;
use tenon_store::{Durability, KvWrite, Store};

const KEYS_A_PAGE: usize = 256;

/// The log holds these, so they are a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(crate) enum RefactorStep {
    File(FileStep),
    /// Moves a scope of key-value data, in the project's store and in each tenant's.
    MoveData {
        from: String,
        to: String,
    },
    RenameVariable {
        from: String,
        to: String,
    },
    /// `sealed` is the variable, encrypted under the vault's key, in hex.
    RemoveVariable {
        name: String,
        sealed: String,
    },
    RestoreVariable {
        name: String,
        sealed: String,
    },
}

/// A text of `None` means that there is no such file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileStep {
    pub file: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub(crate) struct StepFailure {
    pub error: Error,
    pub is_rolled_back: bool,
}

/// Takes the steps in order. If one fails, those before it are rolled back.
pub(crate) async fn take(project: &Project, steps: &[RefactorStep]) -> Result<(), StepFailure> {
    for (index, step) in steps.iter().enumerate() {
        let Err(error) = step.take(project).await else { continue };
        // A file is replaced whole or not at all, while data may have been moved in part.
        let is_untouched = match step {
            RefactorStep::File(step) => !read(project, &step.file).is_ok_and(|present| present == step.after),
            RefactorStep::MoveData { .. } => false,
            _ => matches!(error, Error::Refused(..)),
        };
        let taken = &steps[..index + usize::from(!is_untouched)];
        return Err(StepFailure { error, is_rolled_back: roll_back(project, taken).await.is_ok() });
    }
    Ok(())
}

/// Reverses steps of which any number were taken. Nothing is done if that would overwrite a later edit.
pub(crate) async fn roll_back(project: &Project, steps: &[RefactorStep]) -> Result<()> {
    let (mut reversed, mut may_be_taken) = (Vec::new(), true);
    for step in steps {
        if let RefactorStep::File(FileStep { file, before, after }) = step {
            let present = read(project, file)?;
            may_be_taken &= present != *before;
            if present != *after && may_be_taken {
                return Err(refused!(Conflict,
                    "{file} has been edited since the refactoring was cut short";
                    "take that edit back, or finish by hand and run `tenon undo --forget`"
                ));
            } else if present != *after {
                continue;
            }
        }
        reversed.push(step.reversed());
    }
    for step in reversed.iter().rev() {
        step.take(project).await?;
    }
    Ok(())
}

impl RefactorStep {
    pub fn file(file: &str, before: Option<&str>, after: Option<&str>) -> Self {
        let [before, after] = [before, after].map(|text| text.map(str::to_owned));
        Self::File(FileStep { file: file.to_owned(), before, after })
    }

    pub fn reversed(&self) -> Self {
        match self.clone() {
            Self::File(FileStep { file, before, after }) => {
                Self::File(FileStep { file, before: after, after: before })
            }
            Self::MoveData { from, to } => Self::MoveData { from: to, to: from },
            Self::RenameVariable { from, to } => Self::RenameVariable { from: to, to: from },
            Self::RemoveVariable { name, sealed } => Self::RestoreVariable { name, sealed },
            Self::RestoreVariable { name, sealed } => Self::RemoveVariable { name, sealed },
        }
    }

    async fn take(&self, project: &Project) -> Result<()> {
        match self {
            Self::File(FileStep { file, before, after }) => block_in_place(|| {
                project.definitions().replace_file(file, before.as_deref(), after.as_deref())
            }),
            Self::MoveData { from, to } => move_data(project, from, Some(to.as_str())).await,
            Self::RenameVariable { from, to } => project.variables().rename(from, to).await,
            Self::RemoveVariable { name, .. } => project.variables().remove(name).await.map(drop),
            Self::RestoreVariable { name, sealed } => {
                project.variables().restore(name, &hex::decode(sealed).unwrap_or_default()).await
            }
        }
    }
}

/// A file's text, or `None` if there is no such file.
pub(crate) fn read(project: &Project, file: &str) -> Result<Option<String>> {
    match read_text(&project.root().join(file)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.map_err(|cause| tenon_base::files::unreadable(file, cause))?)),
    }
}

/// Without `to`, the data is deleted.
pub(crate) async fn move_data(project: &Project, from: &str, to: Option<&str>) -> Result<()> {
    for holder in project.definitions().with_tenants()? {
        let store = &*holder.internals().workspace.store;
        while move_page(store, from, to).await? {}
    }
    Ok(())
}

/// Returns whether there were any keys. A key that a guest writes meanwhile is left for the next page.
async fn move_page(store: &dyn Store, from: &str, to: Option<&str>) -> Result<bool> {
    let keys = store.kv_keys(from, "", None, KEYS_A_PAGE).await?;
    for (index, key) in keys.iter().enumerate() {
        let mut removal = KvWrite::new(from, key, None);
        if let Some(to) = to {
            let Some(value) = store.kv_get(from, key).await? else { continue };
            store.kv_put(KvWrite::new(to, key, Some(value.clone())), Durability::Process).await?;
            removal.expected = Some(Some(value));
        }
        let durability = if index + 1 == keys.len() { Durability::Disk } else { Durability::Process };
        match store.kv_put(removal, durability).await {
            Err(tenon_base::StoreError::KvConflict) => {}
            removed => removed?,
        }
    }
    Ok(!keys.is_empty())
}
