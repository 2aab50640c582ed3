//! `tenant`.

use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::json;
use tempfile::NamedTempFile;
use tenon::{Error, Result, TenantExport};

use super::CommandContext;
use crate::args::TenantCommand;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn tenant(&self, command: TenantCommand) -> Result<Exit> {
        match command {
            TenantCommand::Quotas { name } => {
                let quotas = self.project.tenant(&name)?.quotas().usage().await?;
                let amount = |amount: f64| ((amount * 1e4).round() / 1e4).to_string();
                Ok(self.list(&quotas, ["QUOTA", "USED", "LIMIT"], "", |quota| {
                    [quota.name.to_owned(), amount(quota.used), quota.limit.map_or("none".to_owned(), amount)]
                }))
            }
            TenantCommand::Export { name, file } => {
                save(self.project.tenant_data().export(&name).await?, &file).await?;
                self.done(json!({ "ok": true, "file": file }), format_args!("Wrote {}.", file.display()))
            }
            TenantCommand::Erase { name, .. } => {
                let erased = self.project.tenant_data().erase(&name).await?;
                let [runs, tokens] = [(erased.runs, "run"), (erased.tokens, "token")]
                    .map(|(number, what)| view::count(number as usize, what));
                self.done(json!(erased), format_args!("Erased the data of {name}, with {runs} and {tokens}."))
            }
        }
    }
}

/// The file appears only once it is whole, and only its owner can read it.
async fn save(mut export: TenantExport, file: &Path) -> Result<()> {
    let failed = |cause| Error::file(file, cause);
    // Renaming would replace a device such as /dev/stdout, and not write to it.
    if file.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(tenon_base::refused!(Invalid, "{} is not a plain file", file.display(); "name one"));
    }
    let folder = std::path::absolute(file).map_err(failed)?.with_file_name("");
    let mut writer = BufWriter::new(NamedTempFile::new_in(folder).map_err(failed)?);
    while let Some(line) = export.next().await {
        writer.write_all(&line?).map_err(failed)?;
    }
    let whole = writer.into_inner().map_err(|error| failed(error.into_error()))?;
    // The data may be erased next.
    whole.as_file().sync_all().map_err(failed)?;
    whole.persist(file).map(drop).map_err(|failure| failed(failure.error))
}
