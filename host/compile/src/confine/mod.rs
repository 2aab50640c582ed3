//! Runs a compiler on untrusted source.
//!
//! The operating system does the confining: no source is ever filtered. A confined program, and
//! all that it starts,
//!
//! - reads and runs only the system's programs and libraries, and what is named as readable;
//! - writes only files and folders, and only where that is named. It makes no links, so what it
//!   leaves behind is safe to read;
//! - has no socket, no descriptor of ours, and only the variables that it is given;
//! - cannot signal or inspect another process;
//! - ends at its limits, when its first process ends, or when its future is dropped.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tenon_base::{Fault, fault};
use tenon_sandbox::reports_out_of_memory;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Semaphore;

/// The largest body that is parsed. Without `fork`, the parser needs a stack that no such body can overflow.
pub(crate) const MAX_PARSED_BYTES: usize = if cfg!(target_os = "linux") { 1 << 20 } else { 64 << 10 };

/// Limits concurrent builds, so that the limits of each build bound their total.
static BUILD_SLOTS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(processors().max(2)));

/// Whether a source may still be built where the system cannot confine the build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BuildTrust {
    /// The operator has listed the source in `trusted_builds`, so it may be built unconfined.
    Declared,
    /// The source may not be built unconfined until the operator lists this name in `trusted_builds`.
    Undeclared(String),
    /// The source may never be built unconfined, as with a tenant's submission.
    Never,
}

/// The limits of one command, with all that it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildLimits {
    /// The limit on wall-clock time.
    pub timeout: Duration,
    /// The limit on the memory of all processes together. Address space that is only reserved does not count.
    pub memory_bytes: u64,
    /// The limit on the size of each file that is written.
    pub file_bytes: u64,
    /// How much of stdout, and how much of stderr, is kept. The rest is dropped.
    pub output_bytes: usize,
}

impl Default for BuildLimits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            memory_bytes: 2 << 30,
            file_bytes: 256 << 20,
            output_bytes: 1 << 20,
        }
    }
}

/// How a command ended within its limits.
#[derive(Clone, Debug)]
pub struct CommandOutput {
    /// The exit status.
    pub status: ExitStatus,
    /// The start of the command's stdout.
    pub stdout: String,
    /// The start of the command's stderr.
    pub stderr: String,
}

/// A program to run in confinement.
#[derive(Clone, Debug)]
pub struct ConfinedCommand {
    program: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    folder: PathBuf,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    allows_executables: bool,
    limits: BuildLimits,
}

impl ConfinedCommand {
    /// `program` is a full path, and is readable. `scratch` is writable, and is the working folder,
    /// `HOME` and `TMPDIR`. There is no other variable, not even `PATH`.
    pub fn new(program: impl Into<PathBuf>, scratch: &Path) -> Self {
        let program = program.into();
        Self {
            arguments: Vec::new(),
            variables: ["HOME", "TMPDIR"].map(|name| (name.into(), scratch.into())).into(),
            folder: scratch.into(),
            readable: vec![program.clone()],
            writable: vec![scratch.into()],
            allows_executables: false,
            limits: BuildLimits::default(),
            program,
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    /// Adds arguments.
    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Sets the working folder. This does not make the folder readable.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = folder.into();
        self
    }

    /// Lets the command read and run a file, or everything in a folder. A missing path is ignored.
    pub fn readable(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Lets the command write in another folder.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Lets the command set a file's mode to 0700, as a native linker must for cargo's build scripts. The
    /// system cannot limit that to a folder, so by default a change of mode has no effect.
    pub fn allow_executables(mut self) -> Self {
        self.allows_executables = true;
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: BuildLimits) -> Self {
        self.limits = limits;
        self
    }

    /// Runs the command to its end. A failing exit status is not a fault. The faults are `timeout` and
    /// `memory` for the limits, `denied` if the command cannot be confined, and `config` if it cannot start.
    pub async fn run(&self, trust: &BuildTrust) -> Result<CommandOutput, Fault> {
        let _permit = BUILD_SLOTS.acquire().await;
        let mut process = tokio::process::Command::new(&self.program);
        process.args(&self.arguments).env_clear().envs(self.variables.iter().cloned());
        process.current_dir(&self.folder).kill_on_drop(true);
        process.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        system::limit(&mut process, self.limits);
        if let Err(cause) = system::confine(&mut process, self) {
            trust.allows_unconfined(&cause)?;
        }
        let failed = |cause: std::io::Error| fault!(Config, "cannot run {}: {cause}", self.program.display());
        let mut child = process.spawn().map_err(failed)?;
        let group = system::ProcessGroup::of(&child);
        let (stdout, stderr) = (self.read_start(child.stdout.take()), self.read_start(child.stderr.take()));
        // The group is killed when this future ends, so that no leftover process keeps the pipes open.
        let ending = async move {
            tokio::select! {
                status = child.wait() => status.map_err(failed),
                () = group.exceeds(self.limits.memory_bytes) => Err(self.limits.out_of_memory()),
            }
        };
        let whole = async { tokio::join!(ending, stdout, stderr) };
        let (status, stdout, stderr) =
            tokio::time::timeout(self.limits.timeout, whole).await.map_err(|_| self.limits.timed_out())?;
        let status = status?;
        // Only the last lines are searched, because a compiler's other lines quote the source.
        let mut last_lines = stderr.lines().rev().take(4).filter(|line| !line.starts_with(['{', ' ']));
        if !status.success() && last_lines.any(reports_out_of_memory) {
            return Err(self.limits.out_of_memory());
        }
        Ok(CommandOutput { status, stdout, stderr })
    }

    async fn read_start(&self, pipe: Option<impl AsyncRead + Unpin>) -> String {
        let (mut pipe, mut kept) = (pipe.expect("both streams are piped"), Vec::new());
        // A read error counts as the end of the output.
        let _ = (&mut pipe).take(self.limits.output_bytes as u64).read_to_end(&mut kept).await;
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
        String::from_utf8_lossy(&kept).into_owned()
    }
}

impl BuildTrust {
    /// Refuses now what [`ConfinedCommand::run`] would refuse, before any time goes into preparing a build.
    pub fn check(&self) -> Result<(), Fault> {
        system::probe().or_else(|cause| self.allows_unconfined(&cause))
    }

    /// Whether builds run unconfined here. Their output must not be cached for other sources.
    pub fn runs_unconfined(&self) -> bool {
        *self == Self::Declared && system::probe().is_err()
    }

    fn allows_unconfined(&self, cause: &str) -> Result<(), Fault> {
        let remedy = match self {
            Self::Declared => return Ok(()),
            Self::Undeclared(name) => {
                format!(
                    "if you trust this source, add `trusted_builds = [{name:?}]` to the top of tenon.toml"
                )
            }
            Self::Never => "use JS or TypeScript, or send a component that is already built".to_owned(),
        };
        Err(fault!(Denied, "this system cannot confine a compiler, since {cause}"; "{remedy}"))
    }
}

impl BuildLimits {
    /// The limits for building a plugin or an engine, which takes far more than building a body.
    pub(crate) const LARGE: Self = Self {
        timeout: Duration::from_secs(1200),
        memory_bytes: 8 << 30,
        file_bytes: 1 << 30,
        output_bytes: 16 << 20,
    };

    fn timed_out(&self) -> Fault {
        let limit = self.timeout.as_millis();
        fault!(Timeout, "the build ran for more than {limit} ms")
    }

    fn out_of_memory(&self) -> Fault {
        let limit = self.memory_bytes >> 20;
        fault!(Memory, "the build needs more than {limit} MB of memory")
    }
}

/// An empty folder that only this user can open, and that is removed when it is dropped.
pub fn scratch() -> Result<TempDir, Fault> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(0o700));
    builder
        .prefix("tenon-build-")
        .tempdir()
        .map_err(|cause| fault!(Config, "cannot make a folder to build in: {cause}"; "check `TMPDIR`"))
}

/// Runs one of Tenon's parsers in isolation, because its text may make it recurse or allocate without bound.
pub(crate) async fn isolate<T: Serialize + DeserializeOwned>(
    limits: BuildLimits,
    parse: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    let permit = BUILD_SLOTS.acquire().await;
    let parsing = crate::blocking(move || {
        let _permit = permit;
        system::isolate(limits, || serde_json::to_string(&parse()).expect("a parser's result is JSON"))
    });
    Ok(serde_json::from_str(&parsing.await?).expect("the parser's process wrote it"))
}

fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
