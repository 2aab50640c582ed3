//! A stdio server's process, which does not outlive Tenon.
//!
//! The server joins the process group of a watchdog, which is a shell that waits on a pipe from Tenon. The
//! pipe closes however Tenon ends, `kill -9` included, and the watchdog then ends the whole group. That
//! reaches servers behind wrappers such as `npx`, which a signal to the child would miss.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tenon_access::Masker;
use tenon_base::{FaultKind, message};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::failure::{McpError, printable};

/// The variables that a server inherits. Programs need them, and they rarely hold a credential.
const INHERITED: &[&str] = &[
    "HOME",
    "LANG",
    "LC_ALL",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "PATH",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "USER",
];
const WATCHDOG: &str = "trap '' HUP TERM; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0";
/// How long a server has to exit once its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// Far more of stderr is kept than is quoted, so that a secret that straddles the cut is still masked.
const KEPT_STDERR_BYTES: usize = 64 << 10;
const QUOTED_STDERR_BYTES: usize = 1500;

type StderrTail = Arc<Mutex<VecDeque<u8>>>;

/// The command line and environment of a stdio server.
#[derive(PartialEq)]
pub(crate) struct ServerCommand {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// A running server. Dropping this stops it.
pub(crate) struct Process {
    exit: watch::Receiver<Option<ExitStatus>>,
    stderr: StderrTail,
}

impl Process {
    /// Starts the server, which stops when `closing` changes. The receiver is held until the server has
    /// ended.
    pub fn spawn(
        program: &ServerCommand,
        folder: &Path,
        closing: watch::Receiver<()>,
    ) -> Result<(Self, ChildStdout, ChildStdin), McpError> {
        let watchdog = spawn_watchdog().map_err(|error| {
            McpError::config(format!("cannot start, since /bin/sh does not run: {error}"))
        })?;
        let group =
            watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has just started");
        let mut server = spawn_server(program, folder, group).map_err(|error| unstarted(program, &error))?;
        let pipes = (server.stdout.take(), server.stdin.take(), server.stderr.take());
        let (Some(stdout), Some(stdin), Some(stderr)) = pipes else { unreachable!("all three are piped") };

        let (exited, exit) = watch::channel(None);
        let process = Self { exit, stderr: StderrTail::default() };
        let mut reader = tokio::spawn(keep_tail(stderr, Arc::clone(&process.stderr)));
        tokio::spawn(async move {
            let mut closing = closing;
            tokio::select! {
                _ = server.wait() => {}
                _ = closing.changed() => {}
                () = exited.closed() => {}
            }
            let status = stop(server, watchdog, group).await;
            // A descendant that left the group could hold the pipe open for ever.
            let _ = timeout(GRACE, &mut reader).await;
            reader.abort();
            match &status {
                Ok(status) => tracing::debug!(%status, "the process of an MCP server has ended"),
                Err(error) => tracing::warn!(%error, "cannot tell how the process of an MCP server ended"),
            }
            exited.send_replace(status.ok());
        });
        Ok((process, stdout, stdin))
    }

    /// Adds what is known of the process: how it ended, and the last that it wrote to stderr.
    pub async fn explain(&self, failure: &mut McpError, masker: &Masker) {
        let mut exit = self.exit.clone();
        // The pipes close a moment before the status is known.
        if failure.kind == FaultKind::Network
            && let Ok(Ok(status)) = timeout(GRACE, exit.wait_for(Option::is_some)).await
            && let Some(status) = *status
        {
            failure.problem =
                message!("stopped before it answered ({status})"; "check its `command`, `args` and `env`");
        }
        let kept = Vec::from(crate::lock(&self.stderr).clone());
        let text = printable(&masker.text(kept));
        let tail = text[text.ceil_char_boundary(text.len().saturating_sub(QUOTED_STDERR_BYTES))..].trim();
        if !tail.is_empty() {
            failure.problem = message!("{}. Its stderr ends:\n{tail}", failure.problem);
        }
    }
}

fn spawn_watchdog() -> io::Result<Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).env_clear().envs(inherited()).process_group(0);
    watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

fn spawn_server(program: &ServerCommand, folder: &Path, group: Pid) -> io::Result<Child> {
    // Systems differ on whether a relative path is found before or after changing folder.
    let mut server = if program.command.contains('/') {
        Command::new(std::path::absolute(folder.join(&program.command))?)
    } else {
        Command::new(&program.command)
    };
    server.args(&program.args).env_clear().envs(inherited()).envs(program.env.iter().cloned());
    server.current_dir(folder).process_group(group.as_raw_pid());
    server.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn inherited() -> impl Iterator<Item = (&'static str, std::ffi::OsString)> {
    INHERITED.iter().filter_map(|name| Some((*name, std::env::var_os(name)?)))
}

fn unstarted(program: &ServerCommand, error: &io::Error) -> McpError {
    let command = &program.command;
    McpError::config(match (error.kind(), command.split_once(' ')) {
        // Only the first word is quoted, since the rest may be arguments that hold a credential.
        (ErrorKind::NotFound, Some((first, _))) => {
            format!("cannot start: `{first} …` was not found; put arguments in `args`, not in `command`")
        }
        (ErrorKind::NotFound, None) => {
            format!("cannot start: `{command}` was not found; install it, or give its path in `command`")
        }
        _ => format!("cannot start `{command}`: {error}; check that it is an executable program"),
    })
}

/// Waits for the server to exit, and kills it if it does not. Closing its input has asked it to exit.
async fn stop(mut server: Child, mut watchdog: Child, group: Pid) -> io::Result<ExitStatus> {
    if timeout(GRACE, server.wait()).await.is_err() {
        drop(watchdog.stdin.take());
        let _ = timeout(GRACE, server.wait()).await;
    }
    // The watchdog is not yet reaped, so no other group can have this id.
    if let Err(error) = kill_process_group(group, Signal::KILL) {
        tracing::debug!(%error, "cannot kill the process group of an MCP server");
    }
    let _ = server.start_kill();
    let _ = watchdog.wait().await;
    server.wait().await
}

async fn keep_tail(mut stderr: ChildStderr, tail: StderrTail) {
    let mut chunk = vec![0; 8 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = crate::lock(&tail);
        tail.extend(&chunk[..length]);
        let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
        tail.drain(..excess);
    }
}
