//! Finds the user's programs, and runs those that see no untrusted code: probes and package downloads.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

const FETCH_TIMEOUT: Duration = Duration::from_secs(600);
const QUOTED_LINES: usize = 12;

/// The last lines of a failed program's stderr.
pub(crate) fn last_lines(stderr: &str) -> String {
    let lines: Vec<_> = stderr.trim().lines().collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
}

/// Finds a program. Relative folders on the `PATH` are skipped, because they would be in the project.
pub(crate) fn on_path(program: &OsStr) -> Option<PathBuf> {
    if Path::new(program).components().count() > 1 {
        return std::path::absolute(program).ok().filter(|path| path.is_file());
    }
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// The command starts in `/`, because a project's `rust-toolchain.toml` or `.cargo` can name programs.
pub(crate) fn unconfined(program: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) async fn output_of(command: &mut tokio::process::Command) -> Result<String, String> {
    let program = Path::new(command.as_std().get_program()).display().to_string();
    match tokio::time::timeout(FETCH_TIMEOUT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(Ok(output)) => {
            Err(format!("{program} failed: {}", last_lines(&String::from_utf8_lossy(&output.stderr))))
        }
        Ok(Err(cause)) => Err(format!("{program} cannot start: {cause}")),
        Err(_) => Err(format!("{program} did not end")),
    }
}
